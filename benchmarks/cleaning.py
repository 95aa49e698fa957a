"""How well `clean` restores simulated people, whose true surface is known.

    python benchmarks/cleaning.py --sources SOURCES [--scans 6] [--only fused] [--pictures FOLDER]

Needs the dev and train extras. SOURCES is the public training material; the people are others than training drew,
and the modelled hands, hats, wigs and cups are those that it left out. A scan in which no face is found, or a wrong
one, keeps all of its occluder and counts so.
"""

import argparse
import os
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

import bareface
from bareface.cleaning.clean import as_mesh
from bareface.cleaning.views import Matter
from bareface.geometry.crossing import crossing
from bareface.geometry.surface import Closest, compact, subdivide
from bareface.geometry.topology import boundary, cycles, touching
from bareface.io.read import read_scan
from bareface.output.turnaround import turnaround
from bareface.simulate.heads import draw_person
from bareface.simulate.occluders import sort_meshes
from bareface.simulate.scanned.scene import dress
from bareface.simulate.shapes import Mesh
from bareface.simulate.simulator import Part
from bareface.simulate.sources import read_sources
from bareface.train.cleaning.examples import studio_of

FUSED = ("nothing", "glasses", "hand", "hand_mouth", "mask", "scarf", "hat", "bald", "hat_on_hair")
LOOSE = ("glasses", "hand", "cup", "mask", "scarf", "hat")
FIRST_SEED = 9_000_000
SHOULDERS_MM = -130
LARGE = 500_000  # vertices


def validation_studio(sources):
    studio = studio_of(read_sources(sources, below_nose_mm=np.inf), sources / "occluders", unseen=True)
    (hand,) = sort_meshes([read_scan(sources / "occluders/hand_left.glb", mm_per_unit=1.0)])["mesh"]
    centred = hand.vertices_mm - hand.vertices_mm.mean(axis=0)
    flat = Mesh(centred, hand.triangles).moved(np.linalg.eigh(centred.T @ centred)[1].T[[1, 2, 0]])
    return replace(studio, props=replace(studio.props, hand=flat))


def fused(studio, index, kind, voxel_mm=None):
    """The scan, the part of it that should stay, the person's scan without the occluder, and the nose tip."""
    seed = FIRST_SEED + 100 * index + FUSED.index(kind)
    rng, population = np.random.default_rng(seed), list(studio.heads)[index % 2]
    person = draw_person(seed, population, studio.heads[population])
    hair = rng.choice(["short", "long", "over_face"] if kind == "bald" else ["none", "short", "short", "long"])
    hair, kind = {"hat": ("none", "hat"), "hat_on_hair": ("short", "hat")}.get(kind, (hair, kind))
    own = {"hair": hair, "beard": rng.random() < 0.2, "clothes": rng.random() < 0.5}
    scene = dress(person, seed, [kind] * (kind not in ("nothing", "bald")), props=studio.props, **own)
    voxel_mm = voxel_mm or (1.5, 2.0, 3.0)[index % 3]
    scan, truth = (each.fused(seed, voxel_mm=voxel_mm) for each in (scene, scene.uncovered(bald=kind == "bald")))
    triangles = scan.triangles
    if index // 2 % 2:  # open at the bottom
        triangles = triangles[(scan.vertices_mm[:, 1] > -175)[triangles].all(axis=1)]
    goes = (scan.matter == Matter.OBJECT) | ((scan.matter == Matter.HAIR) & (kind == "bald"))
    own = Mesh(scan.vertices_mm, triangles[~touching(triangles, goes)])
    return (
        Mesh(*compact(scan.vertices_mm, triangles)),
        own,
        Mesh(*truth[:2]),
        person.neutral_mm[person.model.landmarks[0]],
    )


def cleaned_in_place(vertices, triangles, nose_mm, seed, bald=False):
    """Cleaned in a random pose and turned back, and its face; None if that is not found."""
    turned = Rotation.random(random_state=seed)
    try:
        face = bareface.analyze(bareface.Scan.from_points(turned.apply(vertices.astype(float)), triangles))
    except bareface.NoFaceError:
        return None, None
    if np.linalg.norm(face.landmarks["nose_tip"] - turned.apply(nose_mm)) > 30:
        return None, None
    return bareface.clean(face, bald=bald), face


def spread(mesh):
    points = trimesh.sample.sample_surface(trimesh.Trimesh(*mesh, process=False), 20_000, seed=0)[0]
    return points[points[:, 1] > SHOULDERS_MM]


def distances(points, mesh):
    return Closest(*mesh)(points, tries=8)[0]


def rims(triangles):
    return len(cycles(boundary(triangles)))


def judge_fused(studio, index, kind, pictures):
    scan, own, truth, nose = fused(studio, index, kind)
    cleaned, face = cleaned_in_place(*scan, nose, index, bald=kind == "bald")
    result, within, crossed = scan, np.nan, False
    if cleaned is not None:
        result = Mesh(Rotation.random(random_state=index).inv().apply(cleaned.vertices_mm), cleaned.triangles)
        new = cleaned.restored & (result.vertices_mm[:, 1] > SHOULDERS_MM)
        if new.any():
            within = np.mean(distances(result.vertices_mm[new], truth) < 2 * cleaned.sigma_mm[new])
        crossed = crossing(*result, cleaned.patched).any()
        if pictures:
            picture = turnaround(as_mesh(face.scan), cleaned, face.pose, 1200)
            cv2.imwrite(str(pictures / f"{kind}-{index}.png"), picture[..., ::-1])
    # An occluder also keeps cameras from carving out hollows far from it, which is not held against cleaning.
    skin, made = spread(truth), spread(result)
    stray, missing = np.minimum(distances(made, truth), distances(made, own)), distances(skin, result)
    lost = missing * ((missing > distances(skin, own) + 0.3) | (distances(skin, own) > distances(skin, scan) + 0.3))
    worst = max(np.percentile(stray, 99.8), np.percentile(lost, 99.8))
    moved = (missing[distances(skin, scan) < 0.3] > 1).mean()
    flagged = cleaned is not None and cleaned.remaining.any()
    return worst, moved, within, cleaned is not None, rims(result.triangles) <= rims(scan.triangles), crossed, flagged


def report_fused(studio, scans, pictures):
    print("fused on    worst mm: median, most   moved  in 2 sigma  found  no new rim  crossed  incomplete")
    for kind in FUSED:
        worst, moved, within, *counts = np.array([judge_fused(studio, i, kind, pictures) for i in range(scans)]).T
        share = np.nanmean(within) if np.isfinite(within).any() else np.nan
        figures = f"{np.median(worst):16.1f}{worst.max():6.1f}{np.median(moved):8.4f}{share:12.2f}"
        print(f"{kind:12}{figures}", *(f"{count.sum():8.0f}" for count in counts), flush=True)


def shares(cleaned, is_occluder, is_person):
    kept = (
        np.ones(len(is_person), bool) if cleaned is None else np.isin(np.arange(len(is_person)), cleaned.source_vertex)
    )
    return (
        kept[is_occluder].sum() / max(is_occluder.sum(), 1),
        1 - kept[is_person].mean(),
        cleaned is None or cleaned.remaining.any(),
    )


def judge_loose(simulator, form, seed, kind):
    """The share of the occluder that is left, that of the person that is lost, and whether a failure is reported."""
    person = simulator.person(seed)
    if form == "frame":
        capture = simulator.capture(person, seed, occluders=[kind])
        parts, measured = capture.parts.ravel(), capture.scan.depth_mm.ravel() > 0
        try:
            cleaned = bareface.clean(bareface.analyze(capture.scan))
        except bareface.NoFaceError:
            cleaned = None
        return shares(cleaned, measured & (parts == Part.OBJECT), measured & (parts == Part.SKIN))
    scene = dress(person, seed, [kind], hair="short", clothes=True)
    vertices, triangles, matter = scene.shells() if form == "shells" else scene.fused(seed)
    nose = person.neutral_mm[person.model.landmarks[0]]
    cleaned, _ = cleaned_in_place(vertices, triangles if form == "shells" else None, nose, seed)
    return shares(cleaned, matter == Matter.OBJECT, matter != Matter.OBJECT)


def report_loose(scans):
    simulator = bareface.load_simulator()
    for form in ("shells", "cloud", "frame"):
        seeds = [(FIRST_SEED + 100 * i + k, kind) for i in range(scans // 2) for k, kind in enumerate(LOOSE)]
        left, lost, told = np.array([judge_loose(simulator, form, *each) for each in seeds]).T
        print(
            f"{form}: {len(left)} scans; left {left.mean():.1%} (median {np.median(left):.1%}),",
            f"lost {lost.mean():.1%}; over a tenth left in {(left > 0.1).sum()},",
            f"of which {told[left > 0.1].sum():.0f} said so",
            flush=True,
        )


def report_time(studio):
    """The command's CPU time, from its start to its last file."""
    for kind in ("nothing", "glasses", "hand_mouth", "hat", "bald"):
        count = len(fused(studio, 0, kind, 3.0)[0].vertices_mm)
        mesh = Mesh(*subdivide(*fused(studio, 0, kind, 3.0 * (4 * count / LARGE) ** 0.5)[0]))
        with tempfile.TemporaryDirectory() as folder:
            trimesh.Trimesh(*mesh, process=False).export(path := Path(folder, "large.ply"))
            command = [
                "bareface",
                "restore",
                path,
                "-o",
                Path(folder, "out"),
                "--bald" if kind == "bald" else "--clean",
            ]
            start = sum(os.times()[2:4])
            status = subprocess.run(command, capture_output=True).returncode
            spent = sum(os.times()[2:4]) - start
            print(f"{kind}: {len(mesh.vertices_mm):,} vertices in {spent:.1f} s, exit status {status}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sources", type=Path, required=True)
    parser.add_argument("--scans", type=int, default=6, help="with each fused occluder")
    parser.add_argument("--only", choices=["fused", "loose", "time"])
    parser.add_argument("--pictures", type=Path, help="a folder for each fused scan's before and after")
    args = parser.parse_args()
    studio = validation_studio(args.sources)
    if args.only in (None, "fused"):
        report_fused(studio, args.scans, args.pictures)
    if args.only in (None, "loose"):
        report_loose(args.scans)
    if args.only in (None, "time"):
        report_time(studio)


if __name__ == "__main__":
    main()
