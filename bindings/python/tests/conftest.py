import os

# No test may pass by way of the CPU, unless it asks to.
os.environ["CLPRIM_FALLBACK"] = "error"
os.environ["CLPRIM_PROFILE"] = "none"
os.environ["HF_HUB_OFFLINE"] = "1"
