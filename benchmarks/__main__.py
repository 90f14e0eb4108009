import importlib
import sys

USUAL = ("stubs", "box", "runplan", "simulator", "pages", "probe", "scale", "peers", "reliability", "sleeper", "clock")
ALL = (*USUAL, "catalogue", "overhead", "floods", "flakes")  # Those take longer than all the others.

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(ALL):
        sys.exit(f"There is no benchmark {min(unknown)!r}. Choose from: {', '.join(ALL)}.")
    for name in sys.argv[1:] or USUAL:
        print(f"\n# {name}", flush=True)
        importlib.import_module(f"benchmarks.{name}").main()
