name: leaderboard

on: pull_request

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install --constraint constraints.txt .
      - name: Download the labels of the built-in splits
        run: for recipe in splits/*/recipe.json; do cdcl-bench make-split "$(basename "$(dirname "$recipe")")"; done
      - run: cdcl-bench leaderboard check
      - run: cdcl-bench leaderboard build
