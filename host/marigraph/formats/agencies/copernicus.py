"""CSV from Copernicus Marine and from EMODnet's ERDDAP server. Their NetCDF is read by `netcdf_in`."""

from dataclasses import replace

from marigraph.formats.tables.layout import FlagRule, TableLayout
from marigraph.formats.tables.text_file import TextFile
from marigraph_core.quality import Flag

# OceanSITES reference table 2, which both use. Any other code counts as not evaluated.
OCEANSITES_FLAGS = {
    1: Flag.GOOD,
    2: Flag.GOOD,  # probably good
    3: Flag.REJECTED,  # bad, but perhaps correctable
    4: Flag.REJECTED,
    5: Flag.SUSPECT,  # changed
    7: Flag.SUSPECT,  # nominal
    8: Flag.SUSPECT,  # interpolated
    9: Flag.MISSING,
}


def read_csv(file: TextFile) -> TableLayout | None:
    """ERDDAP has a column SLEV. Copernicus has a row for each variable, with its `value`."""
    layout = file.layout
    names = file.column_names
    if layout is None or "obs date" in names:  # Canada's files have a column SLEV too
        return None
    if {"variable", "value", "value qc"} <= set(names):
        level_name = "value"
        layout = replace(layout, format="Copernicus Marine", required_cells={names.index("variable"): "slev"})
        if "pressure" in names:  # that is the water's pressure at the sensor
            layout.set_role(names.index("pressure"), "")
    elif "slev" in names:
        level_name = "slev"
        layout = replace(layout, format="EMODnet")
    else:
        return None
    if "station sensor" in names:
        layout.set_role(names.index("station sensor"), "sensor")
    if f"{level_name} qc" in names:
        flag_columns = tuple(names.index(name) for name in (f"{level_name} qc", "time qc") if name in names)
        layout.flag_rule = FlagRule(flag_columns, _flag)
    return replace(layout, level_columns=(names.index(level_name),), unit="m", zone=layout.zone or "UTC")


def _flag(level_code: str, time_code: str = "") -> Flag:
    level_flag, time_flag = (_FLAGS_BY_TEXT.get(code[:1], Flag.NOT_EVALUATED) for code in (level_code, time_code))
    return Flag.REJECTED if time_flag == Flag.REJECTED else level_flag


_FLAGS_BY_TEXT = {str(code): flag for code, flag in OCEANSITES_FLAGS.items()}
