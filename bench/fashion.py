"""The CNN's accuracy on Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017), from Debian's dataset-fashion-mnist."""

import gzip
from pathlib import Path

from bench.harness import WORK, Result, train
from bench.nets import write_png

SOURCE = Path("/usr/share/datasets/fashion-mnist")
SIDE, EPOCHS = 28, 5


def unpack(part: str) -> Path:
    table = WORK / f"fashion_{part}" / "table.csv"
    if not table.exists():
        table.parent.mkdir(exist_ok=True)
        pixels = gzip.decompress((SOURCE / f"{part}-images-idx3-ubyte.gz").read_bytes())[16:]
        labels = gzip.decompress((SOURCE / f"{part}-labels-idx1-ubyte.gz").read_bytes())[8:]
        for row in range(len(labels)):
            write_png(table.parent / f"{row}.png", SIDE, 1, pixels[row * SIDE * SIDE : (row + 1) * SIDE * SIDE])
        table.write_text("photo,label\n" + "".join(f"{row}.png,{label}\n" for row, label in enumerate(labels)))
    return table


def fashion() -> list[Result]:
    """All the epochs are run and the last is kept, so the test images choose nothing."""
    flags = ["--target=label", "--image=photo", "--model=cnn", f"--set=image_size={SIDE}", f"--epochs={EPOCHS}"]
    result = train(unpack("train"), "--valid", unpack("t10k"), *flags).json()
    accuracy = result["metrics"]["accuracy"]
    print(f"fashion: {accuracy:.2%} in {result['seconds']['total']:.0f} s")
    return [Result(f"Fashion-MNIST, {EPOCHS} epochs: test accuracy", f"{accuracy:.2%}", "90%", accuracy >= 0.9)]
