site_name: bayes_sym
docs_dir: ../docs
site_dir: ../build/site
exclude_docs: "*.py"
theme: readthedocs
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [..]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            inherited_members: true
            members_order: source
nav:
  - index.md
  - notation.md
  - families.md
  - questions.md
  - accuracy.md
  - several-unknowns.md
  - regression.md
  - model-choice.md
  - estimators.md
  - derivations.md
  - figures.md
  - claims.md
  - compiled.md
  - performance.md
  - limits.md
  - alternatives.md
  - architecture.md
  - extending.md
  - api.md
