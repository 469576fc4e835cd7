"""Time one way of handling JPEGs, for bench/encoders.py, in an environment that may be another's.

It prints a line when it is ready, and then times a round for each line that it reads: pictures a second, and
milliseconds of processor time a picture.
"""

import io
import os
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from queue import SimpleQueue

import numpy as np
from PIL import Image

# OpenVINO and NNCF report usage on import, unless this package cannot be imported.
sys.modules["openvino_telemetry"] = None
os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1", "SEARCHANNOT_VECTOR_CACHE": ""}
MODEL, SIDE = "google/siglip-base-patch16-224", 224
SECONDS, BATCH, CALIBRATION = 3, 16, 32


def ours(preset, folder, reference, cores):
    """Go on to keywords, from a collection of the `reference` pictures."""
    import searchannot

    if not (folder / "collection.json").exists():
        searchannot.build(reference, folder, preset)
    collection = searchannot.Collection(folder)
    return lambda jpegs: list(collection.annotate_all(jpegs))


def jpegs_in(shard):
    with tarfile.open(shard) as members:
        return [members.extractfile(member).read() for member in members if member.name.endswith(".jpg")]


def pixels(jpeg):
    picture = Image.open(io.BytesIO(jpeg)).convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    return np.asarray(picture, np.float32).transpose(2, 0, 1)[None] / 127.5 - 1


def vision_tower(dtype):
    import torch
    import transformers

    model = transformers.AutoModel.from_pretrained(MODEL, dtype=getattr(torch, dtype), attn_implementation="sdpa")
    return model.vision_model.eval().requires_grad_(False)


def pytorch(dtype, folder, reference, cores):
    """Only embed: with fused attention, in batches, and decoding ahead on another thread."""
    import torch

    torch.set_num_threads(cores)
    tower = vision_tower(dtype)

    def batch(jpegs):
        return torch.from_numpy(np.concatenate(list(map(pixels, jpegs)))).to(tower.dtype)

    def embed(jpegs):
        with torch.inference_mode(), ThreadPoolExecutor(1) as decoder:
            batches = decoder.map(batch, (jpegs[at : at + BATCH] for at in range(0, len(jpegs), BATCH)))
            return [tower(own).pooler_output for own in batches]

    return embed


def quantise(path, jpegs):
    import nncf
    import openvino
    import torch

    class Pooled(torch.nn.Sequential):
        def forward(self, pixels):
            return self[0](pixels).pooler_output

    model = openvino.convert_model(Pooled(vision_tower("float32")), example_input=torch.zeros(1, 3, SIDE, SIDE))
    model.reshape([1, 3, SIDE, SIDE])
    samples = nncf.Dataset(jpegs, pixels)
    openvino.save_model(
        nncf.quantize(model, samples, subset_size=len(jpegs), model_type=nncf.ModelType.TRANSFORMER), path
    )


def openvino_int8(_, folder, reference, cores):
    """Only embed: with a stream on each core, and a second request for each, which is decoded meanwhile."""
    import openvino

    if not (path := folder / "model.xml").exists():
        quantise(path, jpegs_in(reference)[:CALIBRATION])
    options = {"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": cores, "INFERENCE_NUM_THREADS": cores}
    model, requests, pool = openvino.compile_model(path, "CPU", options), SimpleQueue(), ThreadPoolExecutor(2 * cores)
    for _ in range(2 * cores):
        requests.put(model.create_infer_request())

    def embed(jpeg):
        (request := requests.get()).start_async(pixels(jpeg))
        request.wait()
        vector = request.get_output_tensor().data[0].copy()
        requests.put(request)
        return vector

    embed(jpegs_in(reference)[0])  # OpenVINO's bindings can deadlock if two threads make the first call.
    return lambda jpegs: list(pool.map(embed, jpegs))


def main(way, variant, folder, reference, queries, cores):
    answers, sys.stdout = sys.stdout, sys.stderr  # The libraries print too.
    way = {"ours": ours, "pytorch": pytorch, "openvino": openvino_int8}[way]
    function, jpegs = way(variant, Path(folder), Path(reference), int(cores)), cycle(jpegs_in(queries))

    def rate(count):
        some, start, used = list(islice(jpegs, count)), time.perf_counter(), time.process_time()
        function(some)
        return count / (time.perf_counter() - start), 1000 * (time.process_time() - used) / count

    rate(int(cores))  # A first run compiles kernels and prepares graphs.
    count = BATCH * max(1, round(SECONDS * rate(BATCH)[0] / BATCH))
    print(file=answers, flush=True)
    for _ in sys.stdin:
        print(*rate(count), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
