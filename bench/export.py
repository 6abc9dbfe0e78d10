"""Writes a network of bench/networks.py as an ONNX file."""

from pathlib import Path

import torch
from torch import nn

from bench.models import Export, Feed
from bench.networks import PRETRAINED, UNTRAINED

_NORMS = (nn.BatchNorm2d, nn.BatchNorm3d)


def imitate_training(
    network: nn.Module, example: tuple[torch.Tensor, ...], mean: float = 0, spread: float = 1
) -> None:
    """A new network is full of zeros and ones, which an exporter merges and which hide faults."""
    for parameter in network.parameters():
        if parameter.min() == parameter.max():
            parameter.add_(0.05 * torch.randn_like(parameter))
    norms = [module for module in network.modules() if isinstance(module, _NORMS)]
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
    if norms:  # one step records statistics that keep every activation near unit scale
        network(*(mean + spread * torch.randn(4, *x.shape[1:]) for x in example))
    network.eval()


@torch.no_grad()
def export(source: Export, feed: Feed, path: Path) -> None:
    torch.manual_seed(0)
    example = tuple(torch.from_numpy(x) for x in feed.values())
    network = (PRETRAINED | UNTRAINED)[source.network]().eval()
    if source.network in UNTRAINED:
        imitate_training(network, example)

    axes = dict(enumerate(source.open_axes))
    if axes:  # torch.export takes a dimension of 1 for a constant
        example = tuple(torch.cat([x, x]) for x in example)
    torch.backends.mha.set_fastpath_enabled(False)  # its fused operator has no ONNX form
    torch.onnx.export(
        network,
        example,
        path,
        input_names=list(feed),
        output_names=["output"],
        dynamo=source.dynamo,
        opset_version=18 if source.dynamo else 17,
        external_data=False,
        dynamic_shapes=[axes] * len(feed) if axes and source.dynamo else None,
        dynamic_axes=dict.fromkeys([*feed], axes) if axes and not source.dynamo else None,
    )
