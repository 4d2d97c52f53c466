"""Refiner architectures. The core trains them."""

from collections.abc import Iterator

from pydantic import Field

from fairaudit.contract import Options, RefinerSpec, hookimpl


class MlpOptions(Options):
    width: int = Field(32, ge=1, le=4096, description="Units in each hidden layer.")
    depth: int = Field(2, ge=1, le=16, description="Hidden layers.")
    weight_penalty: float = Field(2.0, ge=0, description="Factor on the squared weights.")


class PaperMlpOptions(Options):
    width: int = Field(1000, ge=1, le=8192, description="Units in each hidden layer.")


class PaperCnnOptions(Options):
    kernel: int = Field(100, ge=1, le=1000, description="Side of each kernel, in grid cells.")


@hookimpl
def fairaudit_refiners() -> Iterator[RefinerSpec]:
    yield RefinerSpec(
        name="gp",
        summary="The start plus a Gaussian-process correction whose prior the labels tune.",
        factory=f"{__name__}.gp.refiner:GpRefiner",
    )
    yield RefinerSpec(
        name="mlp",
        summary="The start plus a small network, row by row.",
        factory=f"{__name__}.mlp:MlpRefiner",
        options=MlpOptions,
    )
    yield RefinerSpec(
        name="paper-mlp",
        summary="The paper's three dense layers from the whole signal to the whole signal.",
        factory=f"{__name__}.paper:PaperMlp",
        options=PaperMlpOptions,
        needs=("grid",),
        row_by_row=False,
    )
    yield RefinerSpec(
        name="paper-cnn",
        summary="The paper's three single-channel convolutions over a two-attribute grid.",
        factory=f"{__name__}.paper:PaperCnn",
        options=PaperCnnOptions,
        needs=("grid",),
        row_by_row=False,
    )
