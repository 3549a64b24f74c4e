# For `make test-site`. PyQt6 cannot share an environment with QGIS's PyQt5.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - bandit=1.*
  - pyqt6
  - numpy>=1.26,<3
