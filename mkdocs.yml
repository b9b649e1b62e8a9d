site_name: phm_dask
site_description: Find and count objects at any rotation, from a few labels, on a CPU or a Dask cluster.
use_directory_urls: false  # so that the site also opens from disk

nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - Guides:
      - By task: guides.md
      - Video: video.md
      - Clusters: cluster.md
  - Methods:
      - How it works: methods.md
      - The detector: detector.md
      - Weak models: weak.md
      - Pretrained networks: pretrained.md
      - Pair Hough as published: paper.md
      - Results: results.md
  - Reference:
      - Commands: cli.md
      - Python: python.md
      - API reference: api.md
      - Label formats: formats.md
      - Images: images.md
      - Evaluation: evaluation.md
      - Key points: features.md
      - Stored models: models.md

# With --strict, each of these stops the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the site loads nothing from other hosts
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets: {base_path: [!relative $config_dir], check_paths: true}
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
