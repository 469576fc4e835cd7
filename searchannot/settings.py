"""Typed settings, read from a preset or from a user's file that extends one."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from searchannot.errors import SettingsError
from searchannot.mining.languages import AUTO, all_languages

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1, le=100_000)]
Auto = Literal["auto"]
_PRESETS = resources.files("searchannot.configs")


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class EncoderSettings(_Section):
    model: str
    #: A commit, tag or branch on the hub. Presets pin one, and a collection records its own.
    revision: Annotated[str, Field(pattern=r"^\w[\w./-]*$")] | None = None
    precision: Literal["int8", "float32"]
    #: Collections of format 1 do not record it.
    side: Annotated[int, Field(ge=28, le=1024)] | Literal["published"] = "published"
    #: Collections of formats 1 and 2 record neither of these.
    tokens: Literal["all", "most", "few"] = "all"
    kernels: bool = False

    def with_model(self, model: str) -> Self:
        """Return these settings for a model as it was published. The revision of this one applies to no other."""
        revision = self.revision if model == self.model else None
        return self.model_copy(update={"model": model, "revision": revision, "tokens": "all"})


class IndexSettings(_Section):
    coded: bool
    code_bytes: Count | Auto
    recall: Annotated[float, Field(gt=0, le=1)]
    va_share: Annotated[float, Field(ge=0, le=0.9)] | Auto

    @property
    def fixed_bytes(self) -> int | None:
        return None if self.code_bytes == "auto" else self.code_bytes

    @property
    def fixed_share(self) -> float | None:
        return None if self.va_share == "auto" else self.va_share


class NeighbourSettings(_Section):
    similarity_cutoff: Annotated[float, Field(gt=0, le=1)]
    similarity_scale: Annotated[float, Field(gt=0)] | Auto
    fewest: Count
    most: Count
    weights: Literal["ridge", "similarity"]


class MiningSettings(_Section):
    language: str
    ranking: Literal["fitted", "concepts", "salience"]
    omega: Share | Auto
    text_tower: bool
    drop_reposts: bool
    drop_boilerplate: bool
    keywords: Count | Literal["clusters"]
    field_weights: dict[str, Share]

    @field_validator("language")
    @classmethod
    def _is_a_language(cls, language: str) -> str:
        if language != AUTO and language not in all_languages():
            raise ValueError(f"expected one of {', '.join(sorted(all_languages()))}, or {AUTO}")
        return language


class ConceptSettings(_Section):
    vectors: Literal["auto", "contexts", "text"]
    linkage: Literal["complete", "single", "average", "centroid"]
    threshold: Annotated[float, Field(gt=0)] | Auto


class Settings(_Section):
    """configs/default.toml explains each key."""

    encoder: EncoderSettings
    index: IndexSettings
    neighbours: NeighbourSettings
    mining: MiningSettings
    concepts: ConceptSettings

    def changed(self, **sections: Mapping[str, Any]) -> "Settings":
        """Return the settings with other values for some keys, given by section."""
        return self.model_copy(
            update={name: getattr(self, name).model_copy(update=keys) for name, keys in sections.items()}
        )


def preset_names() -> list[str]:
    return sorted(file.name.removesuffix(".toml") for file in _PRESETS.iterdir() if file.name.endswith(".toml"))


def load_settings(config: str | Path) -> Settings:
    """Read a preset by name, or a TOML file. A file without `extends` extends `default`."""
    try:
        return Settings.model_validate(_values(config))
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc'][:2]))} = {e['input']!r}: {e['msg']}" for e in error.errors())
        raise SettingsError(f"{config}: {'; '.join(problems)}.") from None


def pinned_revision(model: str) -> str | None:
    """Return the revision of a model that a preset pins, if any does."""
    encoders = (_values(name)["encoder"] for name in preset_names())
    return next((encoder["revision"] for encoder in encoders if encoder["model"] == model), None)


def _values(config: str | Path) -> dict[str, Any]:
    presets = preset_names()
    if config in presets:
        values = tomllib.loads((_PRESETS / f"{config}.toml").read_text("utf-8"))
    elif Path(config).is_file():
        values = _read_file(Path(config))
    else:
        raise SettingsError(f"{config} is neither a file nor a preset. The presets are {', '.join(presets)}.")
    if config == "default":
        return values
    if (base := values.pop("extends", "default")) not in presets:
        raise SettingsError(f"{config} extends {base!r}, but the presets are {', '.join(presets)}.")
    inherited = _values(base)
    match values:
        case {"encoder": {"model": model}} if model != inherited["encoder"]["model"]:
            inherited["encoder"] |= {"revision": None, "tokens": "all"}
        case {"encoder": {"side": int()}}:
            inherited["encoder"]["tokens"] = "all"
    return _merged(inherited, values, f"{config}: unknown key ")


def _read_file(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise SettingsError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    match values:
        case {"encoder": {"model": str(model)}} if (folder := path.parent / Path(model).expanduser()).is_dir():
            values["encoder"]["model"] = str(folder.resolve())
    return values


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any], complaint: str) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if key not in base:
            near = get_close_matches(key.lower(), base, n=1)
            hint = f"Did you mean {near[0]}?" if near else f"The keys here are {', '.join(base)}."
            raise SettingsError(f"{complaint}{key}. {hint}")
        nested = isinstance(base[key], dict) and isinstance(value, dict)
        merged[key] = _merged(base[key], value, f"{complaint}{key}.") if nested else value
    return merged
