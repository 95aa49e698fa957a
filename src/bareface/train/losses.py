"""What each network is asked to get right, with the augmentation of its examples."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from bareface.locate.detector import PITCH_MM, STRIDE, VOTE_UNIT_MM
from bareface.occlusion.segmenter import EMPTY, FLOW_STRIDE
from bareface.train.examples import Examples
from bareface.train.networks import Detector, Segmenter, in_mm

Losses = dict[str, Tensor]
_TILE = 40


def _infer(network: Detector | Segmenter, image: Tensor) -> list[Tensor]:
    features = network.features(image).contiguous(memory_format=torch.channels_last)
    with torch.autocast("cpu", torch.bfloat16, enabled=torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        outputs = network.infer(features)
    return [output.float() for output in ([outputs] if isinstance(outputs, Tensor) else outputs)]


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 1)


def detector_losses(network: Detector, batch: Examples, rng: Generator) -> Losses:
    depth, skin, pose = (batch["plan"].astype(np.float32) / 8, batch["plan_skin"].copy(), batch["plan_pose"].copy())
    if rng.random() < 0.5:
        depth, skin = depth[..., ::-1].copy(), skin[..., ::-1]
        pose[:, 0] = (depth.shape[-1] - 1) * PITCH_MM - pose[:, 0]
        pose[:, [4, 5, 6]] *= -1
    # A face on its side or upside down must not count, or a turned frame would be misread.
    toppled = (rng.random(len(depth)) < 0.2) & (np.abs(pose[:, 4]) < 0.3)
    depth[toppled], skin[toppled] = np.rot90(depth[toppled], int(rng.integers(1, 4)), axes=(1, 2)), False
    rows, cols = np.indices(depth.shape[1:], dtype=np.float32)[:, None] * PITCH_MM
    way = (pose[:, :3, None, None] - np.stack(np.broadcast_arrays(cols, rows, depth), axis=1)) / VOTE_UNIT_MM
    voting = skin * (depth > 0) / np.sqrt(skin.sum(axis=(1, 2), keepdims=True) / STRIDE**2 + 10, dtype=np.float32)
    axes = np.broadcast_to(pose[:, 3:, None, None], (len(pose), 6, *depth.shape[1:]))
    tiles = np.concatenate([depth[:, None], voting[:, None], way, axes], axis=1, dtype=np.float32)
    layers = torch.from_numpy(_mosaic(rng, tiles))
    (output,) = _infer(network, layers[:, :1])
    truth = layers[..., ::STRIDE, ::STRIDE]
    z, voters = truth[:, 0], truth[:, 1]
    return {
        "skin": 10 * functional.binary_cross_entropy_with_logits(output[:, 0], (voters > 0).float(), (z > 0).float()),
        "centre": _mean((output[:, 1:4] - truth[:, 2:5]).abs().sum(dim=1), voters),
        "axes": 0.7 * _mean((output[:, 4:] - truth[:, 5:]).abs().sum(dim=1), voters),
    }


def _mosaic(rng: Generator, tiles: np.ndarray) -> np.ndarray:
    """Lay a random part of each plan into larger images, or the network would find faces by the border."""
    size, side = _TILE, int(len(tiles) ** 0.5 + 1) // 2
    mosaic = np.zeros((len(tiles) // side**2, tiles.shape[1], side * size, side * size), dtype=np.float32)
    for tile, (image, down, across) in zip(tiles, np.ndindex(len(mosaic), side, side), strict=False):
        row, col = rng.integers(tiles.shape[-1] - size + 1, size=2)
        mosaic[image, :, down * size : (down + 1) * size, across * size : (across + 1) * size] = tile[
            :, row : row + size, col : col + size
        ]
    return mosaic


def segmenter_losses(network: Segmenter, batch: Examples, rng: Generator) -> Losses:
    image, parts = torch.from_numpy(batch["crop"]) / 32, torch.from_numpy(batch["crop_parts"]).long()
    flow, bare = torch.from_numpy(batch["crop_flow"]).float(), torch.from_numpy(batch["crop_bare"]).float()
    is_face = torch.from_numpy(batch["crop_is_face"]).float()
    faceness, logits, raw_flow, raw_bare = _infer(network, image)
    expected = (image[:, 1] < EMPTY) * is_face[:, None, None]
    measured = image[:, 0] < EMPTY
    counts = is_face[:, None, None] * (0.15 + 0.85 * expected) * (0.4 + 0.6 * measured)
    hidden = parts[:, ::2, ::2] > 1
    return {
        "face": 0.5 * functional.binary_cross_entropy_with_logits(faceness[:, 0], is_face),
        "parts": 5 * _mean(functional.cross_entropy(logits, parts, reduction="none"), counts),
        "flow": 1.0 * _mean(_laplace(raw_flow, flow), expected[:, ::FLOW_STRIDE, ::FLOW_STRIDE]),
        "bare": 0.6 * _mean(_laplace(raw_bare, bare[:, None].clamp(max=40)), (bare < EMPTY) * (0.2 + hidden)),
    }


def _laplace(output: Tensor, truth: Tensor) -> Tensor:
    """The negative log likelihood of `truth` under an estimate with its own expected error."""
    estimate, error = in_mm(output)
    return ((estimate - truth).abs().mean(dim=1, keepdim=True) / error + error.log())[:, 0]
