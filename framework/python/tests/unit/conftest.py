import shutil

import pytest


@pytest.fixture
def project(project, checkout, monkeypatch):
    """With no GPU, and with two recordings."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    shutil.copy(checkout / "recordings/pipeline.json", project.path / "run.json")
    shutil.copy(checkout / "recordings/pipeline_pageable_output.json", project.path / "slow.json")
    return project
