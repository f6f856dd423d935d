"""Each function sets a workload up, and returns its step."""

import pytest


def gpt2(layers=12, hook=None):
    """A training step of a model with the shape of GPT-2."""
    torch = pytest.importorskip("torch")
    nn = torch.nn
    words, width, length = 50304, 768, 256
    with torch.device("cuda"):
        tokens, places = nn.Embedding(words, width), nn.Embedding(length, width)
        layer = nn.TransformerEncoderLayer(
            width, 12, 4 * width, activation="gelu", batch_first=True, norm_first=True
        )
        blocks = nn.TransformerEncoder(layer, layers, nn.LayerNorm(width), False)
        mask = nn.Transformer.generate_square_subsequent_mask(length)
        text = torch.randint(words, (4, length + 1))
    model = nn.ModuleList([tokens, places, blocks])
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-6)
    if hook:
        places.weight.register_hook(hook)

    def step():
        with torch.autocast("cuda", torch.bfloat16):
            hidden = blocks(tokens(text[:, :-1]) + places.weight, mask, is_causal=True)
            logits = (hidden @ tokens.weight.T).flatten(0, 1)
            loss = nn.functional.cross_entropy(logits, text[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def perceptron(prepare=lambda model: model):
    torch = pytest.importorskip("torch")
    nn = torch.nn
    model = nn.Sequential(nn.Linear(1024, 2048), nn.GELU(), nn.Linear(2048, 1024)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
    batch = torch.randn(2048, 1024, device="cuda")
    forward = prepare(model)

    def step():
        forward(batch).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def compiled():
    return perceptron(pytest.importorskip("torch").compile)


def graphed():
    torch = pytest.importorskip("torch")
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        step = perceptron()
        step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return lambda keep=step: graph.replay()


def prefetching(waits_for_compute=False):
    """The next batch is uploaded beside the step, unless its stream first waits for that."""
    torch = pytest.importorskip("torch")
    train, uploads = perceptron(), torch.cuda.Stream()
    host = torch.empty(1 << 22).pin_memory()
    device = torch.empty_like(host, device="cuda")
    matrix = torch.randn(4096, 4096, device="cuda")

    def step():
        train()
        matrix @ matrix
        if waits_for_compute:
            uploads.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(uploads):
            device.copy_(host, non_blocking=True)
        torch.cuda.current_stream().wait_stream(uploads)

    return step


def launches(count=1000):
    values = pytest.importorskip("torch").zeros(256, device="cuda")

    def step():
        for _ in range(count):
            values.add_(1)

    return step


def triton_kernel(rounds=4000):
    global tl
    torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")
    tl = triton.language

    @triton.jit(do_not_specialize=["rounds"])
    def refine(data, rounds):
        places = data + tl.program_id(0) * 1024 + tl.arange(0, 1024)
        values = tl.load(places)
        for _ in range(rounds):
            values = values * 0.5 + 1.0
        tl.store(places, values)

    data = torch.ones(1 << 21, device="cuda")
    return lambda: refine[(len(data) // 1024,)](data, rounds)


def cupy_kernel(rounds=4000):
    cupy = pytest.importorskip("cupy")
    source = """extern "C" __global__ void refine(float* data, int rounds) {
      float& value = data[blockIdx.x * blockDim.x + threadIdx.x];
      for (int round = 0; round < rounds; ++round) value = value * 0.5f + 1;
    }"""
    refine, data = cupy.RawKernel(source, "refine"), cupy.ones(1 << 21, "float32")
    return lambda: refine((data.size // 256,), (256,), (data, cupy.int32(rounds)))


def cupy_arrays():
    cupy = pytest.importorskip("cupy")
    matrix = cupy.ones((2048, 2048), "float32")
    return lambda: cupy.tanh(matrix @ matrix).sum(axis=0)


def jax_step():
    """The step returns its loss."""
    jax = pytest.importorskip("jax")

    def loss_of(weights, values):
        for weight in weights:
            values = jax.numpy.tanh(values * weight)
            values -= values.mean(axis=0)
        return (values**2).mean()

    @jax.jit
    def update(weights, values):
        loss, slopes = jax.value_and_grad(loss_of)(weights, values)
        return [weight - 0.01 * slope for weight, slope in zip(weights, slopes, strict=True)], loss

    weights, values = [jax.numpy.ones(4096)] * 4, jax.numpy.ones((4096, 4096))
    return lambda: update(weights, values)[1]


def sorting():
    torch = pytest.importorskip("torch")
    values = torch.randn(1 << 22, device="cuda")
    return lambda: values.sort().values.cumsum(0)


ALL = [
    gpt2,
    perceptron,
    compiled,
    graphed,
    prefetching,
    sorting,
    triton_kernel,
    cupy_kernel,
    cupy_arrays,
    jax_step,
]
