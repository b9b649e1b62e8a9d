import json, os
_T = json.loads(os.environ.get("TW", "{}"))
def tweak(name, default):
    return _T.get(name, default)
def debug(*a):
    if "TW" in os.environ: print(*a)
