"""Mail in, by SMTP, LMTP or Redis."""
