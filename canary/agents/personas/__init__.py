"""One file for each CLI that the stub can pass for. The file's name is the command's, and its `PERSONA` plays it."""

import importlib
import pkgutil

from canary.agents.persona import Persona

PERSONAS: dict[str, type[Persona]] = {
    module.name: importlib.import_module(f"{__name__}.{module.name}").PERSONA
    for module in pkgutil.iter_modules(__path__)
}
