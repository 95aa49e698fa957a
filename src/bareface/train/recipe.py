"""The steps that build the default method's parts from the public sources, each kept in a work folder."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from bareface.facespace.space import FaceSpace
from bareface.model.file import Arrays
from bareface.model.network import load_network
from bareface.pipeline.simulation import HEADS_PREFIX, load_simulator
from bareface.simulate.heads import draw_person
from bareface.simulate.learn import learn_heads
from bareface.simulate.simulator import Simulator
from bareface.simulate.sources import read_sources
from bareface.train import examples
from bareface.train.checkpoints import concatenate, kept, load_arrays
from bareface.train.facespace import learn_space, render_people

_SHARD = 500  # scenes in one file
_SEEDS_PER_RUN = 10**7


@dataclass(frozen=True)
class Recipe:
    sources: Path
    work: Path
    seed: int = 0
    size: float = 1.0  # scales every count of people, scenes and steps
    leave_out: tuple[str, ...] = examples.HELD_OUT  # kinds of occluder and populations

    def _count(self, full: int, least: int = 1) -> int:
        return max(round(full * self.size), least)

    @cached_property
    def simulator(self) -> Simulator:
        whole = load_simulator(sources=self.sources)
        heads = {name: model for name, model in whole.heads.items() if name not in self.leave_out}
        return replace(
            whole,
            heads=heads,
            kinds={name: kind for name, kind in whole.kinds.items() if name not in self.leave_out},
        )

    def parts(self) -> dict[str, Arrays]:
        heads = learn_heads(read_sources(self.sources), compact=True)
        return {HEADS_PREFIX + name: model.packed() for name, model in heads.items()} | {
            "space": self.space.packed(),
            "detector": self.detector,
            "segmenter": {**self.segmenter, "mean_mm": self.space.mean_mm},
        }

    @cached_property
    def space(self) -> FaceSpace:
        def learn() -> Arrays:
            names, first = list(self.simulator.heads), 2 * 10**9 + self.seed * _SEEDS_PER_RUN
            chosen = (
                (first + i, names[i % len(names)])
                for i in tqdm(range(self._count(2400, 120)), "face space", unit="head")
            )
            people = (
                draw_person(seed, name, self.simulator.heads[name], detail=False) for seed, name in chosen
            )
            return learn_space(*render_people(people, np.random.default_rng(self.seed))).packed()

        return FaceSpace.unpack(load_arrays(kept(self.work / "space.npz", learn)))

    def _shards(self, name: str, scenes: int, first: int, make: partial) -> list[Path]:
        first += self.seed * _SEEDS_PER_RUN
        starts = tqdm(range(0, scenes, _SHARD), name, unit_scale=_SHARD, unit="scene")
        seeds = (range(first + start, first + min(start + _SHARD, scenes)) for start in starts)
        return [
            kept(self.work / f"{name}-{index:03}.npz", partial(make, part))
            for index, part in enumerate(seeds)
        ]

    @cached_property
    def scenes(self) -> list[Path]:
        return self._shards(
            "scenes", self._count(70_000, 20), 0, partial(examples.scene_examples, self.simulator, self.space)
        )

    @cached_property
    def detector(self) -> Arrays:
        def learn() -> Arrays:
            import torch

            from bareface.train import fitting, losses, networks

            torch.manual_seed(self.seed)
            network, plans = networks.Detector(), concatenate(self.scenes, "plan")
            fitting.fit_network(
                network,
                losses.detector_losses,
                plans,
                self.work / "detector-state.npz",
                steps=self._count(24_000),
                batch=64,
                seed=self.seed,
            )
            return {"onnx": networks.to_onnx(network)}

        return load_arrays(kept(self.work / "detector.npz", learn))

    @cached_property
    def false_alarms(self) -> list[Path]:
        make = partial(examples.false_alarms, self.simulator, self.space, load_network(self.detector["onnx"]))
        return self._shards("false-alarms", self._count(10_000, 10), _SEEDS_PER_RUN // 2, make)

    @cached_property
    def segmenter(self) -> Arrays:
        def learn() -> Arrays:
            import torch

            from bareface.train import fitting, losses, networks

            torch.manual_seed(self.seed)
            network = networks.Segmenter()
            fit = partial(
                fitting.fit_network,
                network,
                losses.segmenter_losses,
                checkpoint=self.work / "segmenter-state.npz",
                steps=self._count(42_000),
                batch=32,
                seed=self.seed,
            )
            fit(concatenate(self.scenes, "crop"), until=0.5)
            fit(concatenate(self.scenes + self.false_alarms, "crop"))
            return {"onnx": networks.to_onnx(network)}

        return load_arrays(kept(self.work / "segmenter.npz", learn))
