"""A made-up station: a sea and its weather, the devices that measure them, and ptys that carry their bytes."""
