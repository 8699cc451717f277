"""Spares Dynamo the layers that repeat: it traces two, and their record stamps the others."""
