# A CPU build of PyTorch, with OpenBLAS: a tenth of the size of PyPI's, which is built for CUDA.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch=2.13.0=cpu_generic*
  - torchvision=0.28.0
  - pip
