"""Public models with random weights. Each function builds one, and returns its step.

`extra` is more work for the step. A training step calls it in its backward pass.
"""

import torch
import torchvision


def _training(model, loss_of, extra):
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-9, momentum=0.9)
    next(model.parameters()).register_hook(lambda _gradient: extra())

    def step():
        with torch.autocast("cuda", torch.bfloat16):
            loss = loss_of(model)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def _inference(model, images, extra):
    model, images = model.bfloat16().eval(), images.bfloat16()

    @torch.no_grad()
    def step():
        model(images)
        extra()

    return step


def _vision(name, batch):
    model = torchvision.models.get_model(name).to(memory_format=torch.channels_last)
    return model, torch.randn(batch, 3, 224, 224).to(memory_format=torch.channels_last)


def _classifying(name, batch, extra):
    model, images = _vision(name, batch)
    labels = torch.randint(1000, (batch,))
    loss = torch.nn.CrossEntropyLoss()
    return _training(model, lambda model: loss(model(images), labels), extra)


def _language(model_name, config_name, extra, **settings):
    import transformers

    model = getattr(transformers, model_name)(getattr(transformers, config_name)(**settings))
    text = torch.randint(1000, (16, 256))
    return _training(model, lambda model: model(input_ids=text, labels=text).loss, extra)


def autotuned_alexnet(extra):
    return _classifying("alexnet", 128, extra)


def autotuned_resnet34(extra):
    return _classifying("resnet34", 32, extra)


def squeezenet(extra):
    return _classifying("squeezenet1_1", 128, extra)


def vit(extra):
    return _classifying("vit_b_32", 64, extra)


def mobilenet(extra):
    return _inference(*_vision("mobilenet_v2", 128), extra)


def swin(extra):
    return _inference(*_vision("swin_t", 32), extra)


def graphed_efficientnet(extra):
    step = _inference(*_vision("efficientnet_b0", 64), extra)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return lambda keep=step: graph.replay()


def bert(extra):
    return _language("BertForMaskedLM", "BertConfig", extra, num_hidden_layers=4)


def t5(extra):
    return _language(
        "T5ForConditionalGeneration", "T5Config", extra, num_layers=2, decoder_start_token_id=0
    )


def qwen2(extra):
    return _language(
        "Qwen2ForCausalLM",
        "Qwen2Config",
        extra,
        vocab_size=16384,
        hidden_size=1536,
        intermediate_size=8960,
        num_hidden_layers=2,
        num_attention_heads=12,
        num_key_value_heads=2,
    )
