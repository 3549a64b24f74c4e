# The development environment. The Makefile installs it into .envs/, so nothing here needs root.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - qgis=3.44.*
  - libopenblas # without it, qgis and qgis_process cannot start
  - sqlite>=3.46 # an older one can overwrite GDAL's
  - fonts-conda-forge
  - pip
  - numpy>=1.26,<3
  # What the worker process needs
  - pytorch-cpu>=2.6,<3
  - scipy>=1.13,<2
  - scikit-learn>=1.5,<2
  - matplotlib-base>=3.8,<4
  - jinja2>=3.1,<4
  - distributed
  # Checks
  - psutil
  - setuptools>=77
  - pytest>=8,<10
  - ruff=0.14.*
  - mypy=1.*
  # Independent implementations that the tests compare with, and the data that they ship
  - mgwr=2.2.*
  - pykrige=1.7.*
  - libpysal=4.*
  - esda=2.*
  - scikit-gstat=1.0.*
