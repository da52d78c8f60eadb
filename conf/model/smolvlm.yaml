name: smolvlm
checkpoint: HuggingFaceTB/SmolVLM-256M-Instruct
resources:
  mem_gb: 16
  timeout_min: 60
