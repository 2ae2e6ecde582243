"""`python -m cdcl_bench`, which is also what `torchrun -m cdcl_bench` starts."""

from cdcl_bench.cli import main

if __name__ == "__main__":
    main(prog_name="cdcl-bench")
