-- Each array holds millimetres, for the hours after `issued`.
CREATE TABLE forecasts (
    station INTEGER, issued INTEGER, model TEXT, level TEXT, lower TEXT, upper TEXT, PRIMARY KEY (station, issued)
);
