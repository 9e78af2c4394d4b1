site_name: grod
site_dir: build/site
# Links then also work when the site is opened from the disk. Search needs `mkdocs serve`.
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, toc.integrate]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: black}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: black}
extra_css: [assets/manual.css]
extra_javascript: [assets/search.js]

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}

hooks: [tools/site_hooks.py]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Guides:
      - guides/tutorial.md
      - guides/training.md
      - guides/starting.md
      - guides/teacher.md
      - guides/embeddings.md
      - guides/multi-label.md
      - guides/traffic.md
      - guides/updating.md
      - guides/review.md
      - guides/fine-tuning.md
      - guides/compare.md
      - guides/serving.md
      - guides/export.md
      - guides/cluster.md
      - guides/integrations.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/http.md
      - reference/onnx.md
      - reference/data.md
      - reference/preparation.md
      - reference/backbones.md
      - reference/predictions.md
      - reference/model-folder.md
      - reference/glossary.md
  - Research:
      - research/results.md
      - research/fine-tuning.md
      - research/performance.md
      - research/detector.md
      - research/threshold.md
      - research/methods.md
      - research/algorithm.md
      - research/theory.md
      - research/paper.md
      - research/traffic.md
      - research/starting.md
      - research/teacher.md
      - research/multi-label.md
      - research/inputs.md
      - research/export.md
      - research/servers.md
      - research/cluster.md
  - Development:
      - architecture.md
      - extending.md
