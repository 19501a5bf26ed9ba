"""FDSN StationXML 1.1, which tells a seismological program where a station is and what one count means."""

import time
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from marigraph.delivery.channels import CHANNELS, Channel
from marigraph.delivery.details import DeliveryDetails
from marigraph.store import exports, records
from marigraph.store.database import Database
from marigraph.store.station_history import format_time
from marigraph.store.stations import get_station
from marigraph.text import printable
from marigraph_core import __version__
from marigraph_core.units import MILLIMETRES_PER_METRE, SECONDS_PER_DAY

NAMESPACE = "http://www.fdsn.org/xml/station/1"
SCHEMA_VERSION = "1.1"


def describe_station(db: Database, station: int, details: DeliveryDetails) -> bytes:
    """Return the StationXML of one station and its two channels.

    Raises:
        InputError: The station's position is not known.
    """
    row = get_station(db, station)
    latitude, longitude = details.position(row)
    place = {"Latitude": latitude, "Longitude": longitude, "Elevation": 0}
    first_record = records.oldest_time(db, station)
    start = format_time((time.time() if first_record is None else first_record) // SECONDS_PER_DAY * SECONDS_PER_DAY)
    datum = exports.attributes(db, station).get("datum", "the station's own zero")

    root = Element("FDSNStationXML", xmlns=NAMESPACE, schemaVersion=SCHEMA_VERSION)
    _add_texts(root, Source="Marigraph", Module=f"Marigraph {__version__}", Created=format_time(time.time()))
    network = SubElement(root, "Network", code=details.network, startDate=start)
    site = SubElement(network, "Station", code=details.station_code(row.name), startDate=start)
    _add_texts(site, Description=printable(f"Tide gauge. Levels are above {datum}."), **place)
    _add_texts(SubElement(site, "Site"), Name=row.name)
    for channel in CHANNELS:
        _add_channel(site, channel, start, place)
    indent(root)
    document: bytes = tostring(root, "UTF-8", xml_declaration=True)
    return document + b"\n"


def _add_channel(site: Element, channel: Channel, start: str, place: dict[str, float]) -> None:
    element = SubElement(site, "Channel", code=channel.code, locationCode="", startDate=start)
    _add_texts(element, Description=channel.description, **place)
    # A dip of −90° means that a positive count is upwards.
    _add_texts(element, Depth=0, Azimuth=0, Dip=-90, SampleRate=1 / channel.interval_s)

    response = SubElement(element, "Response")
    sensitivity = SubElement(response, "InstrumentSensitivity")
    _add_texts(sensitivity, Value=MILLIMETRES_PER_METRE, Frequency=0)
    _add_units(sensitivity)
    # The response is flat, so its one stage has no poles and no zeros.
    stage = SubElement(response, "Stage", number="1")
    transfer = SubElement(stage, "PolesZeros")
    _add_units(transfer)
    _add_texts(transfer, PzTransferFunctionType="LAPLACE (RADIANS/SECOND)", NormalizationFactor=1)
    _add_texts(transfer, NormalizationFrequency=0)
    _add_texts(SubElement(stage, "StageGain"), Value=MILLIMETRES_PER_METRE, Frequency=0)


def _add_units(parent: Element) -> None:
    _add_texts(SubElement(parent, "InputUnits"), Name="m")
    _add_texts(SubElement(parent, "OutputUnits"), Name="count")


def _add_texts(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)
