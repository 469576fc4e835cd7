"""Fit the files in configs/ with which SigLIP gives nearly its published vectors from fewer tokens.

The reduced model learns to imitate the whole one on reference pictures, through its position embeddings, its biases and
gains, and a correction of low rank to each matrix. No text or label is used. It needs the extra `parity`.
A collection records its file's checksum, so a released file must stay, and a better fit needs a name of its own.
"""

from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors import safe_open
from torch.nn import functional

from bench.sets import run
from bench.tables import table
from searchannot.encoders.hub import snapshot
from searchannot.encoders.reduction import FILE
from searchannot.pictures import load_picture
from searchannot.settings import load_settings
from searchannot.sources import Source
from searchannot.sources.fields import Columns


class Plan(NamedTuple):
    side: int
    #: By block, the tokens that it leaves, in whole tiles of the kernels.
    #: Block 6 attends to no register, so it would choose badly.
    merges: dict[int, int]
    steps: int
    rank: int
    rate: float


PLANS = {
    "most": Plan(224, {4: 160, 5: 120, 7: 88}, 160, 2, 3e-4),
    "few": Plan(160, {3: 88, 4: 72, 5: 64, 7: 40}, 2400, 16, 1.2e-3),
}
#: The share of the pictures that each set gives. `fashion` gives none, and so shows how the fit carries over.
SHARES = {"corel5k": 0.35, "dishes": 0.2, "flickr-tags": 0.2, "flickr8k": 0.25, "fashion": 0}
HELD_OUT, BATCH = 32, 8
PATCH, HEADS, BLOCKS, PREFIX = 16, 12, 12, "vision_model."


def by_head(x):
    return x.unflatten(-1, (HEADS, -1)).transpose(1, 2)


def merged(x, sizes, registers, features, importance, count):
    """Do what searchannot.encoders.merging does, so that gradients pass through the means."""
    with torch.no_grad():
        features = functional.normalize(features.float(), dim=-1)
        cosines = (features @ features.mT).masked_fill(registers | registers[:, None], -1000)
        cosines.diagonal(dim1=1, dim2=2).fill_(2)
        nearest = cosines.masked_fill(importance[..., None] >= importance[:, None], -1).amax(-1)
        staying = ((1 - nearest) * importance).masked_fill(registers, torch.inf).topk(count).indices
        members = functional.one_hot(cosines.take_along_dim(staying[..., None], 1).argmax(1), count).mT * sizes[:, None]
    sizes = members.sum(-1)
    lengths = members @ x.norm(dim=-1, keepdim=True) / sizes[..., None]
    return functional.normalize(members @ x, dim=-1) * lengths, sizes, torch.arange(count) < registers.sum()


def first_positions(published, grid):
    """Return position embeddings to start from, and which of them are registers.

    A few of SigLIP's are many times longer than the rest, and make registers of their tokens. Resampling would smear
    those over their neighbours, so they become tokens without a patch, and the grid is resampled without them.
    """
    lengths, side = published.norm(dim=1) / published.norm(dim=1).median(), round(len(published) ** 0.5)
    if grid == side:
        return published, lengths > 1.15
    planes, usual = published.T.reshape(-1, side, side), (lengths < 2).reshape(1, side, side)
    sums, counts = (functional.avg_pool2d(own.float(), 3, 1, 1) for own in (planes * usual, usual))
    planes = functional.interpolate(planes.where(usual, sums / counts)[None], grid, mode="bicubic")
    positions = torch.cat([published[lengths >= 2], planes[0].flatten(1).T])
    return positions, torch.arange(len(positions)) < len(positions) - grid**2


class Student:
    def __init__(self, file, plan):
        with safe_open(file, "pt") as tensors:
            names = [name for name in tensors.keys() if name.startswith(PREFIX)]  # noqa: SIM118
            self.weights = {name.removeprefix(PREFIX): tensors.get_tensor(name) for name in names}
        self.plan, published = plan, self.weights.pop("embeddings.position_embedding.weight")
        positions, self.registers = first_positions(published, plan.side // PATCH)
        self.counts = list(accumulate((plan.merges.get(n, len(positions)) for n in range(BLOCKS)), min))
        #: What is learned, and the unit in which each part moves.
        self.learned, self.units = {"positions": positions.clone()}, {"positions": 0.5}
        for name, tensor in self.weights.items():
            matrix = self.weights.get(name.replace("bias", "weight"))
            unit = float(matrix.reshape(len(matrix), -1).norm(dim=1).median())
            if tensor.ndim == 1:
                self.learned[name], self.units[name] = torch.zeros_like(tensor), unit
            elif tensor.ndim == 2:
                rows, columns = tensor.shape
                self.learned[f"{name}.up"], self.units[f"{name}.up"] = torch.zeros(rows, plan.rank), unit
                self.learned[f"{name}.down"] = torch.randn(plan.rank, columns) / columns**0.5
                self.units[f"{name}.down"] = 0.5
                self.weights[name] = tensor.bfloat16() if name.startswith("encoder") else tensor

    def vector(self, name):
        return self.weights[name] + self.learned[name]

    def linear(self, x, name, rows=slice(None)):
        """`name` is that of the tensors, less "weight" or "bias"."""
        weight, up, down = self.weights[f"{name}weight"], *(self.learned[f"{name}weight.{n}"] for n in ("up", "down"))
        x, up, down, bias = (own.to(weight.dtype) for own in (x, up[rows], down, self.vector(f"{name}bias")[rows]))
        flat = x.flatten(0, -2)
        return functional.linear(flat, weight[rows], bias).addmm(flat @ down.T, up.T).unflatten(0, x.shape[:-1])

    def norm(self, x, name):
        return functional.layer_norm(x, x.shape[-1:], self.vector(f"{name}.weight"), self.vector(f"{name}.bias"), 1e-6)

    def mlp(self, x, name):
        return self.linear(functional.gelu(self.linear(x, f"{name}.fc1."), approximate="tanh"), f"{name}.fc2.")

    def __call__(self, pictures):
        pixels = np.array([picture.resize((self.plan.side,) * 2) for picture in pictures], np.float32) / 127.5 - 1
        kernel, registers = self.weights["embeddings.patch_embedding.weight"], self.registers
        x = functional.conv2d(torch.tensor(pixels).permute(0, 3, 1, 2), kernel, stride=PATCH).flatten(2).mT
        x = functional.pad(x, (0, 0, len(registers) - x.shape[1], 0))
        x, sizes = (
            x + self.learned["positions"] + self.vector("embeddings.patch_embedding.bias"),
            torch.ones(x.shape[:2]),
        )
        for number, count in enumerate(self.counts):
            block = f"encoder.layers.{number}"
            seen = self.norm(x, f"{block}.layer_norm1").bfloat16()
            query, key, value = (by_head(self.linear(seen, f"{block}.self_attn.{part}_proj.")) for part in "qkv")
            shares = (query / key.shape[-1] ** 0.5 @ key.mT + sizes.log()[:, None, None]).softmax(-1)
            x = x + self.linear((shares.bfloat16() @ value).transpose(1, 2).flatten(2), f"{block}.self_attn.out_proj.")
            if count < x.shape[1]:
                importance = (shares.mean(2) * value.float().norm(dim=-1)).mean(1)
                x, sizes, registers = merged(x, sizes, registers, value.transpose(1, 2).flatten(2), importance, count)
            x = x + self.mlp(self.norm(x, f"{block}.layer_norm2"), f"{block}.mlp")
        x, width = self.norm(x, "post_layernorm"), x.shape[-1]
        query, key, value = (
            by_head(self.linear(own, "head.attention.in_proj_", slice(part * width, (part + 1) * width)))
            for part, own in enumerate([self.weights["head.probe"].expand(len(x), -1, -1), x, x])
        )
        x = functional.scaled_dot_product_attention(query, key, value, sizes.log()[:, None, None]).flatten(1)
        x = self.linear(x, "head.attention.out_proj.")
        return functional.normalize(x + self.mlp(self.norm(x, "head.layernorm"), "head.mlp"))

    def save(self, path):
        def coarse(tensor):
            """Round to about 7 bits, which compress to a byte."""
            step = 2 ** torch.log2(tensor.std() / 16 + 1e-7).floor()
            return ((tensor / step).round() * step + 0).half().numpy()

        arrays = {PREFIX + name: coarse(own.detach()) for name, own in self.learned.items() if name != "positions"}
        arrays |= {"positions": self.learned["positions"].detach().half().numpy(), "registers": self.registers.numpy()}
        np.savez_compressed(path, side=self.plan.side, counts=self.counts, **arrays)


def loss(ours, theirs, centre):
    """The part that all vectors share is matched apart. A plain cosine would draw every vector towards their mean."""
    along = [own @ centre for own in (ours, theirs)]
    across = [own - length[:, None] * centre for own, length in zip((ours, theirs), along, strict=True)]
    return (1 - functional.cosine_similarity(*across) + 2 * (along[0] - along[1]) ** 2).mean()


def train(student, examples, draw):
    """`examples` returns pictures and their published vectors, for a list of what `draw` has."""
    rate = student.plan.rate
    groups = [{"params": [own.requires_grad_()], "lr": rate * student.units[n]} for n, own in student.learned.items()]
    optimiser, steps = torch.optim.Adam(groups, betas=(0.9, 0.98), fused=True), len(draw) // BATCH
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / 10, 1 - step / steps))
    centre = functional.normalize(examples(draw[:256])[1].mean(0), dim=0)
    for step in range(steps):
        pictures, vectors = examples(draw[step * BATCH :][:BATCH])
        optimiser.zero_grad()
        loss(student(pictures), vectors, centre).backward()
        torch.nn.utils.clip_grad_norm_(student.learned.values(), 1)
        optimiser.step()
        schedule.step()


def fit(sets, tokens, plan=None, folder=Path(__file__).parents[1] / "configs"):
    plan, random = plan or PLANS[tokens], np.random.default_rng(0)
    files, teacher = snapshot(load_settings("default").encoder.model), sets.encoder("default", tokens="all")
    held_out, draw = {}, []
    for name, share in SHARES.items():
        items = list(Source.at(sets.reference(name), Columns()))
        held_out[name], others = np.split(np.array(items, object)[random.permutation(len(items))], [HELD_OUT])
        draw.extend(np.resize(others, round(share * plan.steps * BATCH)))

    def examples(items):
        pictures = [load_picture(item.content, teacher.input_side, item.original_size) for item in items]
        return pictures, torch.tensor(np.array(list(map(teacher.encode, pictures))))

    @torch.no_grad()
    def cosines():
        return [float((student(own) * theirs).sum(1).mean()) for own, theirs in map(examples, held_out.values())]

    torch.manual_seed(0)
    student = Student(files.weights(), plan)
    before = cosines()
    train(student, examples, random.permutation(np.array(draw, object)))
    student.save(folder / FILE.format(tokens, files.digest))
    rows = zip(SHARES, before, cosines(), strict=True)
    table(f"{tokens}: cosine with the published model, on held-out pictures", ["set", "before", "after"], rows)


if __name__ == "__main__":
    run(__doc__, {tokens: lambda sets, tokens=tokens: fit(sets, tokens) for tokens in PLANS})
