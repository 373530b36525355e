"""python -m fuzz TARGET DIR [libFuzzer's options, such as -max_total_time=120 or -runs=1000]

DIR keeps the inputs that reached new code, for the next run, and any input that breaks an invariant.
"""

import argparse
import importlib
from pathlib import Path

import atheris

from fuzz import TARGETS


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("folder", type=Path)
    arguments, options = parser.parse_known_args()
    with atheris.instrument_imports(include=["postbay"]):
        target = importlib.import_module(f"fuzz.{arguments.target}")
    folder = arguments.folder / arguments.target
    inputs, dictionary = folder / "inputs", folder / "words.dict"
    inputs.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.SEEDS):
        (inputs / f"seed-{number}").write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in target.WORDS)
    dictionary.write_text("".join(f'"{word}"\n' for word in escaped))
    usual = [f"-dict={dictionary}", f"-artifact_prefix={folder}/", "-max_len=4096", "-timeout=10"]
    atheris.Setup(["fuzz", str(inputs), *usual, *options], atheris.instrument_func(target.check))
    atheris.Fuzz()


main()
