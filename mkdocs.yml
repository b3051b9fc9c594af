site_name: invtraffic
strict: true
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
hooks: [docs/generate.py]
exclude_docs: "*.py"
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - tables
  - toc: { permalink: true }
  - pymdownx.superfences
  - pymdownx.arithmatex: { generic: true }
extra_javascript:
  - https://cdnjs.cloudflare.com/ajax/libs/mathjax/3.2.2/es5/tex-mml-chtml.js
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Choosing a method: choosing.md
  - Equilibrium:
      - equilibrium.md
      - assignment.md
      - pyomo.md
  - Estimation:
      - fit.md
      - families.md
      - uncertainty.md
      - calibration.md
      - sensors.md
      - inverse-vi.md
      - pareto.md
      - general-problem.md
  - Learning and control:
      - hedge.md
      - control.md
      - tolls.md
      - learning.md
  - Reference:
      - formats.md
      - scenarios.md
      - report.md
      - parallel.md
      - notation.md
      - commands.md
      - api.md
      - benchmarks.md
      - architecture.md
