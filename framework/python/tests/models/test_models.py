"""For scripts/measure-models. With PLANTED set, a test passes if it catches its slower kernel."""

import os

import planted_kernels as planted
import public_models as models
import pytest
import torch

PLANTED = "PLANTED" in os.environ
KERNEL_IN = {
    models.autotuned_alexnet: planted.sweep,
    models.autotuned_resnet34: planted.arithmetic,
    models.graphed_efficientnet: planted.arithmetic,
    models.squeezenet: planted.sweep,
    models.vit: planted.arithmetic,
}
OTHERS = [models.mobilenet, models.swin, models.bert, models.t5, models.qwen2]


def step_of(model):
    torch.backends.cudnn.benchmark = model.__name__.startswith("autotuned")
    with torch.device("cuda"):
        return model(KERNEL_IN.get(model, planted.nothing)(1.05 if PLANTED else 1))


@pytest.mark.parametrize("model", [*KERNEL_IN, *([] if PLANTED else OTHERS)])
def test_step(gpu, model):
    run = gpu.record(step_of(model), warmup=3)
    if PLANTED:
        with pytest.raises(AssertionError, match=r"^planted_\w+ is [\d.]+% slower"):
            run.assert_baseline()
    else:
        run.assert_baseline()
