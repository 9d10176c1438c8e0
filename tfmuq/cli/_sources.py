"""Where a job's displacement comes from: bead images, or vectors measured earlier."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

import tfmuq
from tfmuq import io
from tfmuq._frames import require_same_size
from tfmuq.cli import _plausibility as plausible
from tfmuq.cli._options import PATHS, Common, Images, Vectors, given
from tfmuq.errors import InputError, TfmWarning
from tfmuq.results import Displacement

_MOST_REFERENCES = 100
_PAIRS_SHOWN = 6
_IMAGES = ".tif", ".tiff", ".png", ".nd2", ".czi", ".lif"
_TYPICAL = 0.5, 0.25, 0.75, 0, 0.999999  # places in a series
_Found = TypeVar("_Found")


class Source:
    """The frames to analyse, and what is known about them.

    Attributes
    ----------
    numbers : list of int
        Each frame's place in the whole series.
    mask_lengths : collection of int
        How many frames a mask may have that has one for each frame of that series.
    inputs, choices : dict
        The files' names and hashes, and what was taken from them, as results record.
    notes : dict
        What was read and how, in words.
    shape : tuple, or None
        The images' (ny, nx), where that is known.
    """

    title: str
    numbers: list[int]
    mask_lengths: Sequence[int]
    inputs: dict[str, str]
    choices: dict[str, Any]
    notes: dict[str, str]
    shape: tuple[int, int] | None
    frame_interval: float | None
    ignored: str = ""
    labels: Sequence[str] | None = None
    reference: np.ndarray | None = None
    images: Sequence[np.ndarray] | None = None

    def displacements(
        self, numbers: Sequence[int], **options: Any
    ) -> Iterator[Displacement | str]:
        """Yield each of these frames, or why it failed."""
        raise NotImplementedError

    def statistics(self, number: int) -> dict[str, Any]:
        """What `check_quality` is told about the images of a frame just measured."""
        return {}

    def choose_window(self, **options: Any) -> tuple[int, str]:
        raise NotImplementedError

    def open_mask(self, path: str, *, of_cells: bool) -> "io.MaskSeries":
        mask = io.open_mask(path, shape=self.shape, of_cells=of_cells)
        if mask.n_frames > 1 and mask.n_frames not in self.mask_lengths:
            raise InputError(
                f"{path} has {mask.n_frames} frames and the series "
                f"{self.mask_lengths[0]}; give one mask, or one for every frame, "
                "whether analysed or not"
            )
        return mask


class ImageSource(Source):
    def __init__(self, options: Images, common: Common, files: ExitStack) -> None:
        relaxed, loaded, self.mask_lengths = _open_both(options, files)
        self.pixel_size, found = plausible.pixel_size(
            common.pixel_size, relaxed, loaded
        )
        self.frame_interval = plausible.interval(
            common.frame_interval, loaded.frame_interval
        )
        self.shape, self.numbers = loaded.shape[1:], list(loaded.numbers)
        self.images, self.labels = loaded, loaded.labels
        self.references = np.stack(list(relaxed))
        self.reference = self.references[0]

        deformed = options.deformed or options.reference
        self.title = Path(io.printable(deformed)).name
        self.inputs = io.provenance("reference", options.reference, relaxed.files)
        self.inputs |= io.provenance("deformed", deformed, loaded.files)
        self.choices = {k: v for k, v in given(options).items() if k not in PATHS}
        self.choices |= {"pixel_size_source": found, "series_length": loaded.n_total}
        if self.frame_interval is not None:
            self.choices["frame_interval"] = self.frame_interval
        averaged = ", averaged" * (len(relaxed) > 1)
        self.notes = {
            "Reference": _described(options.reference, relaxed) + averaged,
            "Deformed": _described(deformed, loaded),
            "Pixel size": f"{self.pixel_size:.6g} µm, {found}",
        }
        if len(loaded.files) > 1:
            self.notes["Order"] = _pairing(self.numbers, self.labels)
        self._loaded = loaded
        self._places = {number: place for place, number in enumerate(self.numbers)}
        self._statistics: dict[int, Any] = {}
        self._copies: set[int] = set()

    def displacements(
        self, numbers: Sequence[int], **options: Any
    ) -> Iterator[Displacement | str]:
        frames = {number: partial(self._load, number) for number in numbers}
        return tfmuq.measure_series(
            self.references, frames, pixel_size=self.pixel_size, **options
        )

    def statistics(self, number: int) -> dict[str, Any]:
        if number in self._copies:
            message = "the reference and the deformed image are the same"
            warnings.warn(message, TfmWarning, stacklevel=1)
        deformed = self._statistics.pop(number)
        return {"reference": self._reference_statistics, "deformed": [deformed]}

    def choose_window(self, **options: Any) -> tuple[int, str]:
        from tfmuq.advice import choose_window

        options.pop("rng", None)
        frames = []
        count = len(self.numbers)
        for place in sorted({0, count // 2, count - 1}) if count > 1 else ():
            with suppress(InputError):
                frames.append(self._loaded[place])
        choose = partial(choose_window, self.references, **options)
        if len(frames) > 1:
            with suppress(InputError):
                return choose(deformed=np.stack(frames))
        return self.on_a_typical_frame(lambda _, image: choose(deformed=image))

    def on_a_typical_frame(self, work: Callable[[int, np.ndarray], _Found]) -> _Found:
        """Try `work(number, image)` on the middle frame, then on a few others."""
        count, refusals = len(self.numbers), []
        for place in dict.fromkeys(int(share * count) for share in _TYPICAL):
            try:
                return work(self.numbers[place], self._loaded[place])
            except InputError as error:
                refusals.append(error)
        raise refusals[0]

    def _load(self, number: int) -> np.ndarray:
        image = self._loaded[self._places[number]]
        if np.array_equal(image, self.references[0]):
            self._copies.add(number)
        self._statistics[number] = tfmuq.image_statistics(image)
        return image

    @cached_property
    def _reference_statistics(self) -> Any:
        return tfmuq.image_statistics(self.references[0])


class VectorSource(Source):
    def __init__(self, options: Vectors, common: Common) -> None:
        source = options.displacement
        if Path(source).suffix.lower() in _IMAGES:
            raise InputError(f"{source} is an image; analyse images with tfmuq run")
        self.numbers, frames = io.open_displacement(
            source,
            pixel_size=common.pixel_size,
            units=options.table_units,
            y_axis=options.y_axis,
            window=options.table_window,
            frame_interval=common.frame_interval,
        )
        self._frames = frames
        self._places = {number: place for place, number in enumerate(self.numbers)}
        settings = frames[0].settings
        end = max(self.numbers) + 1
        self.mask_lengths = range(
            end, max(end, int(settings.get("series_length", 0))) + 1
        )
        self.ignored = str(settings.get("ignore_file", ""))
        size: Any = settings.get("image_height"), settings.get("image_width")
        self.shape = None if None in size else size
        # A table's own interval is the time that its velocities were divided by.
        interval: Any = "table_format" not in settings and settings.get(
            "frame_interval"
        )
        self.frame_interval = plausible.interval(
            common.frame_interval, interval or None
        )
        self.title = Path(io.printable(source)).name
        files = io.table_files(Path(source))
        self.inputs = io.provenance("displacement", source, files)
        self.choices = {}
        kind = settings.get("table_format", "tfmuq")
        self.notes = {"Vectors": f"{io.printable(source)} ({kind})"}
        if len(files) > 1:
            self.labels = [io.printable(path.name) for path in files]
            self.notes["Order"] = _pairing(self.numbers, self.labels)

    def displacements(
        self, numbers: Sequence[int], **options: Any
    ) -> Iterator[Displacement | str]:
        for number in numbers:
            frame = self._frames[self._places[number]]
            yield str(frame.failure[0]) or frame

    def open_mask(self, path: str, *, of_cells: bool) -> "io.MaskSeries":
        mask, u = super().open_mask(path, of_cells=of_cells), self._frames[0]
        if u.settings.get("y_axis") == "up" and "pixel_size" in u.settings:
            height = len(mask.at(self.numbers[0])) * float(u.settings["pixel_size"])
            if abs(u.y[0] + u.y[-1] - height) > 1.1 * u.spacing[1]:
                raise InputError(
                    f"the table's y points up and its grid is off centre in {path}, "
                    "so the two cannot be lined up; export it with y down"
                )
        return mask


def _open_both(
    options: Images, files: ExitStack
) -> tuple["io.ImageSeries", "io.ImageSeries", list[int]]:
    """Return the relaxed frames, the loaded ones, and `Source.mask_lengths`."""
    plane: dict[str, Any] = {
        "channel": _index_or_word(options.channel),
        "z": _index_or_word(options.slice),
        "position": options.position,
    }

    def opened(source: str, frames: str | None) -> "io.ImageSeries":
        return files.enter_context(io.open_images(source, frames=frames, **plane))

    deformed = options.deformed or options.reference
    try:
        relaxed = opened(options.reference, options.reference_frames)
    except InputError as error:
        raise InputError(str(error).replace("--frames", "--reference-frames")) from None
    whole = opened(deformed, None)
    loaded = whole if options.frames is None else opened(deformed, options.frames)
    twice = options.deformed is not None and len(whole) == 1
    if _same_file(options.reference, deformed) and not twice:
        if options.reference_frames is None:
            raise InputError(
                "give the image with the cell pulling as well as the reference or, if "
                f"{deformed} holds both, say which frames are relaxed, as in "
                "--reference-frames last"
            )
        loaded, whole = loaded.without(relaxed.numbers), whole.without(relaxed.numbers)
        if not loaded:
            raise InputError(
                "every chosen frame is a reference, so none is left to analyse; check "
                "--frames and --reference-frames"
            )
    if len(relaxed) > _MOST_REFERENCES:
        raise InputError(
            f"the reference has {len(relaxed)} frames, and at most {_MOST_REFERENCES} "
            "are averaged; name the relaxed gel first, or choose --reference-frames"
        )
    require_same_size(relaxed, loaded, "the deformed image")
    # Relaxed frames at the end of a stack need no mask.
    return relaxed, loaded, [whole.n_total, whole.numbers[-1] + 1]


def _same_file(first: str, second: str) -> bool:
    return Path(first).resolve() == Path(second).resolve()


def _index_or_word(text: str | None) -> int | str | None:
    return (
        int(text) if text is not None and text.removeprefix("-").isdecimal() else text
    )


def _described(source: str, series: "io.ImageSeries") -> str:
    return f"{io.printable(source)}: {series.description}"


def _pairing(numbers: Sequence[int], labels: Sequence[str]) -> str:
    pairs = [
        f"{number}: {label}" for number, label in zip(numbers, labels, strict=True)
    ]
    if len(pairs) > 2 * _PAIRS_SHOWN:
        pairs[_PAIRS_SHOWN:-_PAIRS_SHOWN] = ["…"]
    return ", ".join(pairs)
