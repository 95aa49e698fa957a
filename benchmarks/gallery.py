"""Opening and searching a large gallery.

    python benchmarks/gallery.py --people 100000 --searches 1000

People are drawn from the face space, and seen with the precision of a few rendered scans: bare ones for the
gallery, covered ones too for the probes. Their templates have the real size; they have no measured faces.
With BAREFACE_KEY set, the gallery is encrypted.
"""

import itertools
import multiprocessing
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import click
import faiss
import numpy as np
import psutil
from tqdm import trange

import bareface
from bareface.core.threads import one_thread
from bareface.gallery.records import Probe
from bareface.gallery.storage.tables import StoredScan
from bareface.gallery.upkeep import add_scans
from bareface.match import decision
from bareface.match.evidence import ANYONE, IDENTITY, SIZE, WITHIN_POPULATION, Evidence, KeyForm
from bareface.match.template import Template
from bareface.pipeline.method import load_method
from bareface.simulate.loading import load_simulator

SENSORS = ("laser", "structured_light", "time_of_flight", "stereo")
ROWS_AT_ONCE = 1000


def precisions(covers):
    simulator, found = load_simulator(), []
    for seed, (sensor, cover) in enumerate((sensor, cover) for sensor in SENSORS for cover in covers):
        capture = simulator.capture(simulator.person(seed), seed, sensor=sensor, occluders=cover)
        with suppress(bareface.NoFaceError):
            found.append(Template.unpack(bareface.analyze(capture.scan).template).shape.precision)
    return found


def pulls(random, identities, precision):
    """What scans of this precision would say of these identities."""
    variances, axes = np.linalg.eigh(precision)
    return identities @ precision + random.normal(size=identities.shape) * variances.clip(0) ** 0.5 @ axes.T


def fill(location, groups, method):
    with bareface.Gallery(location) as gallery:
        database, numbers = gallery.create()._database, itertools.count()
        for precision, pull in groups:
            for start in trange(0, len(pull), ROWS_AT_ONCE, desc="Filling", leave=False, disable=None):
                templates = (
                    Template(Evidence(precision, each)).packed() for each in pull[start : start + ROWS_AT_ONCE]
                )
                with database.writing() as tables:
                    add_scans(
                        tables, {str(next(numbers)): [StoredScan("", "", b"", each)] for each in templates}, method
                    )


def exhaustive(gallery, template, groups, keys):
    """The answer if everyone were scored. The score is quadratic in the key among people who share a precision."""
    probe, matcher = Template.unpack(template).shape, gallery.searcher()[1]
    ratios = np.concatenate([KeyForm.of(probe, each).ratios(own) for (each, _), own in zip(groups, keys, strict=True)])
    best = [matcher.compare(template, person) for person in np.argpartition(ratios, -5)[-5:].tolist()]
    ranked = SimpleNamespace(
        rank=lambda _, top: sorted(best, key=lambda each: -each.score)[:top],
        threshold=matcher.threshold,
        threshold_for=matcher.threshold_for,
        can_decide=matcher.can_decide,
    )
    return decision.identify(ranked, len(ratios), template)


@one_thread
def peers_ms(keys, query):
    """A plain matrix product, and faiss's flat index, for the five best keys."""
    faiss.omp_set_num_threads(1)
    index = faiss.IndexFlatIP(SIZE)
    index.add(keys)
    calls = lambda: keys @ query, lambda: index.search(query[None], 5)
    return [1000 * np.median(timeit.repeat(call, number=1, repeat=50)) for call in calls]


def search(location, templates):
    """Run in a fresh process, so that the time to open and the memory are those of a server."""
    import_module("onnxruntime")  # which a server has loaded for its analyses
    version, process = load_method().version, psutil.Process()
    gallery, before, started = bareface.Gallery(location), process.memory_info().rss, time.perf_counter()
    gallery.searcher()
    open_s, seconds, answers = time.perf_counter() - started, [], []
    for template in templates:
        started = time.perf_counter()
        answers.append(gallery.identify(Probe(version, template)))
        seconds.append(time.perf_counter() - started)
    added_mb = (process.memory_info().rss - before) / 1e6
    print(f"opened in {open_s:.2f} s; {added_mb:.0f} MB of memory beyond the model")
    for who, some in ("all", seconds), ("enrolled people", seconds[::2]), ("strangers", seconds[1::2]):
        median, slow = 1000 * np.percentile(some, [50, 95])
        print(f"identify, {who}: median {median:.1f} ms, 95th percentile {slow:.1f} ms")
    keys = np.array(gallery.searcher()[0].keys)
    print("a matrix product over the keys: {:.1f} ms; faiss: {:.1f} ms".format(*peers_ms(keys, keys[0])), flush=True)
    return answers


@click.command(help=__doc__)
@click.option("--people", default=100_000)
@click.option("--searches", default=1000, help="Half for enrolled people, half for strangers.")
@click.option("--folder", type=click.Path(exists=True, file_okay=False), help="Where to put the gallery.")
def main(people, searches, folder):
    random, bare, covered = (
        np.random.default_rng(0),
        precisions([()]),
        precisions([(), ("hand",), ("scarf",)]),
    )
    identities, strangers = np.split(random.normal(size=(people + searches, SIZE)) * WITHIN_POPULATION**0.5, [people])
    shares = np.array_split(identities, len(bare))
    groups = [(precision, pulls(random, share, precision)) for precision, share in zip(bare, shares, strict=True)]
    probes = []
    for number in range(searches):
        identity = strangers[number] if number % 2 else identities[random.integers(people)]
        precision = covered[random.integers(len(covered))]
        probes.append(Evidence(precision, pulls(random, identity, precision)))
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        location = Path(scratch, "people.db")
        fill(location, groups, load_method())
        print(f"{people} people, {location.stat().st_size / 1e6:.0f} MB on disk", flush=True)
        templates = [Template(probe).packed() for probe in probes]
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            answers = fresh.submit(search, location, templates).result()
        keys = [np.linalg.solve(each + IDENTITY / ANYONE, pull.T).T.astype(np.float32) for each, pull in groups]
        with bareface.Gallery(location) as gallery:
            pairs = [
                (ours, exhaustive(gallery, each, groups, keys)) for ours, each in zip(answers, templates, strict=True)
            ]
    for who, some in ("enrolled people", pairs[::2]), ("strangers", pairs[1::2]):
        decided = sum((ours.decision, ours.match) == (full.decision, full.match) for ours, full in some)
        first = sum(ours.candidates[0].name == full.candidates[0].name for ours, full in some)
        print(f"{who}: of {len(some)}, an exhaustive search's decision in {decided}, its first candidate in {first}")


if __name__ == "__main__":
    main()
