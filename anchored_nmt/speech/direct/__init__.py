"""Direct speech-to-speech translation through discrete units: TranSpeech (Huang et al. 2023)."""
