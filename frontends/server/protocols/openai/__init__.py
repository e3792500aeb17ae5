"""OpenAI's file and Realtime transcription APIs."""
