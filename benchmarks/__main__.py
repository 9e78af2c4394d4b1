"""python -m benchmarks [NAME ...] [--data DIR]"""

import argparse
import os
import platform
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Setup

BENCHMARKS = {
    "step": "synthesis:step",
    "overhead": "training:overhead",
    "finetune": "training:finetune",
    "bert": "training:finetune_bert",
    "text": "end_to_end:text",
    "images": "end_to_end:images",
    "predict": "prediction:predict",
    "best": "prediction:best",
    "quality": "prediction:quality",
    "photos": "prediction:images",
    "throughput": "deployment:throughput",
    "once": "deployment:one_text",
    "light": "deployment:light",
    "update": "updating:cost",
    "written": "updating:written",
    "learns": "updating:agreement",
    "vectors": "vectors:quality",
    "long": "long_texts:predict",
    "clutter": "messages:clutter",
    "plain": "messages:plain",
    "mending": "messages:rate",
    "preparing": "messages:cost",
    "also": "two_requests:banking",
    "cfpb": "long_quality:cfpb",
    "nlbse": "long_quality:nlbse",
    "reviews": "long_quality:imdb",
    "scores": "scores:compare",
    "help": "startup:help_time",
    "promise": "bank:promise",
    "fit": "bank:fitting",
    "large": "bank:large",
    "rare": "rare_classes:shares",
    "copies": "near_copies:quality",
    "grouping": "near_copies:speed",
    "scale": "scale:training",
    "stream": "scale:streaming",
    "serve": "scale:serve",
    "reload": "serve_load:log_and_reloads",
    "review": "review:actions",
    "founding": "review:from_nothing",
    "gpu": "synthesis:gpu",
    "formats": "reading:formats",
    "framing": "framing:wide_photos",
    "huge": "reading:huge_images",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--work", type=Path, default=Path("runs/bench"))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark {unknown.pop()}; choose from {', '.join(BENCHMARKS)}")
    arguments.work.mkdir(parents=True, exist_ok=True)
    print(f"{platform.machine()}, {os.cpu_count()} cores. Each line gives grod first.")
    for name in arguments.names or BENCHMARKS:
        module, function = BENCHMARKS[name].split(":")
        benchmark = getattr(import_module(f"benchmarks.{module}"), function)
        for result in benchmark(Setup(arguments.data, arguments.work)):
            print(f"[{name}] {result}", flush=True)


if __name__ == "__main__":
    main()
