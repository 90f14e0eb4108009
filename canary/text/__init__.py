"""Text as every part needs it: decoded, compared, masked, and with our tokens planted. It knows no harness."""
