"""The whole configuration, from a TOML file and the environment."""

import difflib
import os
from pathlib import Path

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from postbay.config.agents import AgentsSettings
from postbay.config.api import ApiSettings
from postbay.config.dns import DnsSettings
from postbay.config.events import EventsSettings
from postbay.config.files import ADMIN_KEY_FILE, DATA_DIR, ENV_PREFIX, beside, find_config, read_config
from postbay.config.http import HttpSettings
from postbay.config.inboxes import InboxSettings
from postbay.config.log import LogSettings
from postbay.config.outbound import OutboundSettings
from postbay.config.retention import RetentionSettings
from postbay.config.smtp import SmtpSettings, TlsSettings
from postbay.config.storage import StorageSettings
from postbay.config.values import DomainName, Listed, Section
from postbay.errors import StartupError

_LOOPBACK = ["127.0.0.0/8", "::1"]
LOCAL_VALUES = {"smtp": {"trusted_networks": _LOOPBACK}, "agents": {"allow_networks": _LOOPBACK}}


class Settings(Section):
    hostname: DomainName = "localhost"
    """The name this server greets with: the host that your MX record names."""
    data_dir: Path = DATA_DIR
    """Where mail and keys are kept, relative to the configuration file."""
    domains: Listed[DomainName] = ["postbay.test"]
    """Made at start if missing, each with the catch-all inbox `*@domain`."""
    smtp: SmtpSettings = SmtpSettings()
    tls: TlsSettings = TlsSettings()
    http: HttpSettings = HttpSettings()
    dns: DnsSettings = DnsSettings()
    agents: AgentsSettings = AgentsSettings()
    outbound: OutboundSettings = OutboundSettings()
    storage: StorageSettings = StorageSettings()
    retention: RetentionSettings = RetentionSettings()
    api: ApiSettings = ApiSettings()
    events: EventsSettings = EventsSettings()
    log: LogSettings = LogSettings()
    inboxes: list[InboxSettings] = []
    """Inboxes to make, or bring up to date, at start."""

    @property
    def admin_key_file(self) -> Path:
        return self.data_dir / ADMIN_KEY_FILE


class _SettingsWithEnvironment(BaseSettings, Settings):
    model_config = SettingsConfigDict(env_prefix=ENV_PREFIX, env_nested_delimiter="__")

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings(file: Path | None) -> Settings:
    _refuse_misspelled_variables()
    file = find_config(file)
    values = read_config(file) if file else LOCAL_VALUES
    try:
        settings = _SettingsWithEnvironment(**values)
    except ValidationError as error:
        faults = "".join(f"\n  {_explain(fault)}" for fault in error.errors())
        place = f"{file} or " if file else ""
        raise StartupError(f"Fix these settings, in {place}the POSTBAY_ variables:{faults}") from None
    except SettingsError as error:
        raise StartupError(f"Fix the POSTBAY_ variables: {error}") from None
    settings.data_dir = beside(file, settings.data_dir)
    settings.agents.import_path = beside(file, settings.agents.import_path)
    if settings.tls.cert and settings.tls.key:
        settings.tls.cert, settings.tls.key = beside(file, settings.tls.cert), beside(file, settings.tls.key)
    return settings


def _refuse_misspelled_variables() -> None:
    """Only near misses: clients and container platforms set other variables with this prefix."""
    known = [ENV_PREFIX + key.replace(".", "__").upper() for key in _keys(Settings)]
    names = [name.removeprefix(ENV_PREFIX) for name in known]
    for variable in os.environ:
        if variable.startswith(ENV_PREFIX) and "__" not in variable and variable not in known:
            for guess in difflib.get_close_matches(variable.removeprefix(ENV_PREFIX), names, n=1, cutoff=0.9):
                raise StartupError(f"{variable} is not a setting; did you mean {ENV_PREFIX}{guess}?")


def _explain(fault: ErrorDetails) -> str:
    """Never shows the faulty value by itself: it may be a secret."""
    key = ".".join(map(str, fault["loc"]))
    if fault["type"].startswith("byte_size"):
        return f'{key}: not a size; write it like "50MB".'
    if fault["type"] != "extra_forbidden":
        return f"{key}: {fault['msg'].removeprefix('Value error, ')}"
    known = _keys(Settings)
    misplaced = [name for name in known if name.rpartition(".")[2] == fault["loc"][-1]]
    guesses = misplaced or difflib.get_close_matches(key, known, n=1)
    return f"{key}: unknown setting; " + (f"did you mean {guesses[0]}?" if guesses else "remove it.")


def _keys(section: type[BaseModel], prefix: str = "") -> list[str]:
    keys = []
    for name, field in section.model_fields.items():
        keys.append(prefix + name)
        if isinstance(field.default, BaseModel):
            keys += _keys(type(field.default), f"{prefix}{name}.")
    return keys
