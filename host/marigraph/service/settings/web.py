"""The [web] table of host.toml."""

from ipaddress import IPv4Address
from typing import Annotated, Self

from pydantic import Field, IPvAnyAddress, model_validator

from marigraph_core.config import ConfigPath, Section


class WebSettings(Section):
    """Where the dashboard listens, and who may use it. `names` are the host names that a reverse proxy passes on."""

    port: Annotated[int, Field(ge=1, le=65535)] = 8080
    address: IPvAnyAddress = IPv4Address("127.0.0.1")
    username: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    password_file: ConfigPath | None = None
    certificate_file: ConfigPath | None = None
    key_file: ConfigPath | None = None
    private_network: bool = False  # The network is encrypted already, as a VPN is, so plain HTTP is safe on it.
    refresh_seconds: Annotated[float, Field(ge=0.25, le=5)] = 2  # How often pages ask for the alarms.
    names: Annotated[list[str], Field(max_length=100)] = Field(default_factory=list)

    @property
    def is_encrypted(self) -> bool:
        """Whether a password is safe on its way from another machine."""
        return bool(self.certificate_file) or self.private_network

    @model_validator(mode="after")
    def _check_safety(self) -> Self:
        if bool(self.username) != bool(self.password_file):
            raise ValueError("give both username and password_file, or neither")
        if not (self.address.is_loopback or self.username):
            raise ValueError(f"other machines can reach {self.address}, so set username and password_file too")
        if self.key_file and not self.certificate_file:
            raise ValueError("key_file needs a certificate_file beside it")
        if any(set(name) & set("/:* ") for name in self.names):
            raise ValueError('write each of names as a bare host name, like "tides.example.org"')
        return self
