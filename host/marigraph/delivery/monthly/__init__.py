"""The monthly delivery: a report on all stations, and their files for the PSMSL, the UHSLC and Copernicus Marine."""
