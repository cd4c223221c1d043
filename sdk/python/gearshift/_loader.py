"""Keeps a session's model loaded as its providers and its bindings need it."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gearshift import _providers
from gearshift._devices import Place
from gearshift._errors import Error
from gearshift._model import Model, Recipe


class Loader:
    """Runs that are under way finish on the model that they began with."""

    def __init__(self, recipe: Recipe, providers: object, provider_options: object) -> None:
        # A later load may come in another working folder.
        self._recipe = replace(recipe, path=recipe.path and str(Path(recipe.path).absolute()))
        self._lock = threading.Lock()
        self._may_move_ports = False
        choice = _providers.choose(providers, provider_options)
        self._load(replace(recipe, settings=choice.settings | dict(recipe.settings)))
        self.providers = self._providers_in_use(choice)

    def set_providers(self, providers: object, provider_options: object) -> None:
        choice = _providers.choose(providers, provider_options)
        settings = choice.settings | dict(self._recipe.settings)
        with self._lock:
            if settings != self.model.recipe.settings:
                self._load(replace(self._recipe, settings=settings))
            self.providers = self._providers_in_use(choice)

    def model_for(self, inputs: Mapping[str, Place], outputs: Mapping[str, Place]) -> Model:
        """Which ports lie on the device is settled at load, and their set only grows.

        If the model cannot be loaded so, their values pass through the host.
        """
        if not inputs and not outputs:
            return self.model
        with self._lock:
            place = self._place()
            if place is None or not self._may_move_ports:
                return self.model
            names = (
                {name for name in ports if ports[name] == place} for ports in (inputs, outputs)
            )
            wanted = self.model.with_ports_on_device(place, *names)
            if wanted != replace(self.model.recipe, place=place):
                self._may_move_ports = False
                if self._file == _identity_of(self._recipe):
                    with suppress(Error):
                        self._load(replace(wanted, path=self._recipe.path))
            return self.model

    def _load(self, recipe: Recipe) -> None:
        file = _identity_of(recipe)
        self.model = Model(recipe)
        self._file = file
        self._may_move_ports = not self.model.graph.has_state()  # Another load would forget it.

    def _place(self) -> Place | None:
        settings = self.model.recipe.settings
        backend = str(settings.get("backend"))
        if backend not in _providers.NAMES:
            return None
        number = settings.get(f"{backend}.device")
        if number in (None, ""):
            return Place(backend, _providers.default_device(backend))
        return Place(backend, int(str(number)))

    def _providers_in_use(self, choice: _providers.Choice) -> _providers.ProviderOptions:
        """A backend that was chosen by its own name overrides the providers."""
        if self.model.recipe.settings.get("backend") == choice.settings.get("backend"):
            return choice.providers
        place = self._place()
        gpu = {_providers.NAMES[place.backend]: {"device_id": str(place.number)}} if place else {}
        return gpu | {_providers.CPU: {}}


def _identity_of(recipe: Recipe) -> tuple[int, ...] | None:
    """Tells whether the model's file is still the one that was loaded."""
    if recipe.content is None:
        with suppress(OSError):
            found = Path(recipe.path).stat()
            return found.st_ino, found.st_size, found.st_mtime_ns
    return None
