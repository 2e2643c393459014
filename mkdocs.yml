site_name: vkarray
site_description: NumPy on any GPU
use_directory_urls: false  # so that site/index.html opens without a server
theme:
  name: readthedocs
  navigation_depth: 2
hooks:
  - tools/docs_site.py
markdown_extensions:
  - attr_list
  - toc:
      permalink: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - vkarray: index.md
  - Using vkarray:
      - getting-started.md
      - porting.md
      - runtime.md
      - profiling.md
      - storage.md
      - fusion.md
  - NumPy:
      - differences.md
      - numpy.md
      - accuracy.md
      - matmul.md
      - linalg.md
      - fft.md
      - random.md
      - ecosystem.md
  - SciPy:
      - scipy.md
      - scipy-ndimage.md
      - scipy-sparse.md
      - scipy-signal.md
      - scipy-names.md
  - Networks and int4:
      - networks.md
      - layers.md
      - int4.md
      - weights.md
  - Operators:
      - operators.md
      - examples/vision_ops/README.md
  - Speed and reliability:
      - performance.md
      - reliability.md
  - Working on vkarray:
      - CONTRIBUTING.md
      - architecture.md
      - kernels.md
      - kernel-design.md
      - scipy-kernels.md
      - testing.md
      - robustness-tests.md
      - measuring.md
  # tools/docs_site.py adds a page for each public module to the last section.
  - API reference:
      - reference.md
