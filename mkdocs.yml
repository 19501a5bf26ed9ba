site_name: Marigraph
site_description: The manual of a sea-level station, its host and its analysis tools

# The site opens from a folder, and asks no server for fonts or scripts.
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, search.highlight]
plugins: [search, offline]
extra:
  generator: false
  polyfills: [assets/iframe-worker.js]

extra_css: [assets/site.css]
extra_javascript: [assets/search.js]
exclude_docs: tools/
hooks: [docs/tools/site_hooks.py]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start: index.md
  - Tutorials:
      - tutorials/technician.md
      - tutorials/operator.md
      - tutorials/scientist.md
  - For technicians:
      - hardware/README.md
      - install.md
      - configuration.md
      - gauge.md
      - sensors.md
      - remote.md
      - simulator.md
      - replay.md
  - For operators:
      - dashboard.md
      - alarms.md
      - alert.md
      - host.md
      - host-configuration.md
      - store.md
      - delivery.md
      - mqtt.md
      - api.md
  - For scientists:
      - files.md
      - cleaning.md
      - review.md
      - tides.md
      - forecast.md
      - trends.md
      - weather-filter.md
      - study.md
      - wetlands.md
      - python.md
  - Reference:
      - marigraph: reference/marigraph.md
      - marigraph-gauge: reference/marigraph-gauge.md
      - gauge.toml: reference/gauge-toml.md
      - host.toml: reference/host-toml.md
      - MQTT messages: reference/mqtt.md
      - HTTP routes: reference/http.md
      - Python functions: reference/python.md
      - glossary.md
      - architecture.md
  - Methods:
      - Overview: methods.md
      - methods/from-echoes-to-a-5-s-mean.md
      - methods/the-gauges-clock-and-log.md
      - methods/review.md
      - methods/the-live-weather-filter.md
      - methods/the-black-sea-paper.md
      - methods/the-hosts-store.md
      - methods/the-wave-on-the-dashboard.md
      - methods/reading-a-table.md
      - methods/hourly-daily-and-monthly-means.md
      - methods/tidal-analysis.md
      - methods/forecasting.md
      - methods/trends.md
      - methods/wetlands.md
      - methods/the-papers-recipes.md
      - methods/decomposition-boruta-and-the-tests.md
  - Figures:
      - Overview: figures.md
      - figures/the-gauge.md
      - figures/sensors-and-installation.md
      - figures/the-echo-stage.md
      - figures/emulated-pi.md
      - figures/spikes-and-the-alert.md
      - figures/speed-of-cleaning.md
      - figures/the-weather-filter-and-the-black-sea-paper.md
      - figures/review.md
      - figures/the-host.md
      - figures/alarms.md
      - figures/the-dashboard-and-api.md
      - figures/tidal-accuracy.md
      - figures/tidal-speed.md
      - figures/forecast-accuracy.md
      - figures/forecast-speed.md
      - figures/the-papers-methods-on-their-own-stations.md
      - figures/speed-of-the-papers-methods.md
      - figures/reading-and-writing-files.md
      - figures/trends.md
      - figures/wetlands.md
      - figures/every-command.md
