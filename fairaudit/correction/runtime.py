"""Devices, threads and seeds, held steady so that a fit repeats exactly."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

from fairaudit.cores import single_blas_thread
from fairaudit.errors import InputError


def require_device(device: str) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda needs a GPU, and torch finds none here. Use --device cpu.")
    if device == "cuda":
        torch.cuda.init()  # so that `seeded` finds it in use


@contextmanager
def single_threaded() -> Iterator[None]:
    """Limit torch and BLAS to one thread.

    Small problems run faster on one thread, and then sum in the same order everywhere.
    """
    with single_blas_thread(), ExitStack() as restoring:
        if (threads := torch.get_num_threads()) > 1:
            restoring.callback(torch.set_num_threads, threads)
            torch.set_num_threads(1)
        yield


@contextmanager
def seeded(seed: int) -> Iterator[np.random.Generator]:
    """A numpy generator, with torch's own seeded alike for the duration, on any GPU in use too."""
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        yield np.random.default_rng(seed)
