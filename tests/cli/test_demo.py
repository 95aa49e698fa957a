import os
import shlex
from pathlib import Path

import cv2


def test_the_demo_is_right_and_its_next_steps_work(desk):
    done = desk.run("demo", "-o", "my demo")

    lines = done.stdout.splitlines()
    assert all(
        any(f"recognised as {name} (truly {name})" in line for line in lines) for name in ("ann", "bo", "cy", "di")
    )
    assert "recognised" not in next(line for line in lines if "stranger" in line)
    assert "simulated" in done.stdout and cv2.imread("my demo/demo.png").std() > 40
    steps = [shlex.split(line, posix=os.name != "nt")[1:] for line in lines if line.startswith("  bareface ")]
    assert [words[0] for words in steps] == ["info", "restore", "identify", "verify"]
    for words in steps:
        desk.run(*(word.strip('"') for word in words), status=int(words[0] == "identify"))  # the stranger
    assert desk.run("demo", "-o", "my demo").stdout == done.stdout


def test_the_demo_leaves_a_users_picture_alone(desk):
    Path("demo.png").write_text("mine")

    desk.run("demo", "-o", ".", status=2)

    assert desk.tree() == {"demo.png": b"mine"}
