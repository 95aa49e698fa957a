"""The training loop, which resumes from its checkpoint."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from bareface.train.checkpoints import load_arrays, save_arrays
from bareface.train.examples import Examples
from bareface.train.losses import Losses

_CHECKPOINT_EVERY = 500


def fit_network(
    network: Any,
    losses: Callable[..., Losses],
    examples: Examples,
    checkpoint: Path,
    *,
    steps: int,
    batch: int,
    seed: int,
    until: float = 1,
) -> None:
    """Each step's batch and learning rate depend only on the seed and the step, so a resumed run ends the same.

    It pauses after the share `until` of the steps.
    """
    network.to(memory_format=torch.channels_last).train()
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=0.05, fused=True)
    done = 0
    if checkpoint.exists():
        done = _restore(checkpoint, network, optimiser)
    last = round(until * steps)
    count, recent = len(next(iter(examples.values()))), dict[str, float]()
    with tqdm(range(done, last), checkpoint.stem, total=steps, initial=done, unit="step", mininterval=5) as progress:
        for step in progress:
            rng = np.random.default_rng([seed, step])
            chosen = rng.integers(count, size=batch)
            optimiser.param_groups[0]["lr"] = 3e-3 * min((step + 1) / 200, 1, (steps - step) / (0.7 * steps))
            terms = losses(network, {name: values[chosen] for name, values in examples.items()}, rng)
            optimiser.zero_grad()
            torch.stack(list(terms.values())).sum().backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 3.0)
            optimiser.step()
            recent = {name: 0.99 * recent.get(name, term.item()) + 0.01 * term.item() for name, term in terms.items()}
            progress.set_postfix(recent, refresh=False)
            if (step + 1) % _CHECKPOINT_EVERY == 0 or step + 1 == last:
                _save(checkpoint, network, optimiser, step + 1)


def _save(path: Path, network: torch.nn.Module, optimiser: torch.optim.Optimizer, step: int) -> None:
    tensors = {f"weights/{name}": value for name, value in network.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    save_arrays(path, {"step/": np.array(step)} | {name: value.numpy() for name, value in tensors.items()})


def _restore(path: Path, network: torch.nn.Module, optimiser: torch.optim.Optimizer) -> int:
    groups: dict[str, dict[str, torch.Tensor]] = {}
    for key, array in load_arrays(path).items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = torch.from_numpy(array)
    network.load_state_dict(groups.pop("weights"))
    step = int(groups.pop("step")[""])
    for index, parameter in enumerate(network.parameters()):
        # The fused optimiser needs each moment laid out in memory as its parameter is.
        like = {
            name: torch.empty_like(parameter).copy_(value) if value.ndim else value
            for name, value in groups[str(index)].items()
        }
        optimiser.state[parameter] = like
    return step
