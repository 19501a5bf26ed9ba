"""The methods of three sea-level forecasting papers, and a study that tests them without look-ahead."""
