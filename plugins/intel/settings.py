"""The keys of the sources that only this family uses."""

from pydantic import SecretStr

from bridge import BaseUrl, Count, Settings


class IntelSettings(Settings):
    intel_timeout_ms: Count = 4_500
    """How long /intel waits for its sources before it answers with what it has."""
    debank_access_key: SecretStr | None = None
    """A DeBank Cloud key, for net worth across chains and protocols."""
    debank_api_url: BaseUrl = "https://pro-openapi.debank.com/v1"
    """Where DeBank's API is."""
    wallet_labels_api_key: SecretStr | None = None
    """A WalletLabels key, for more address labels."""
    wallet_labels_api_url: BaseUrl = "https://api-c.walletlabels.xyz"
    """Where WalletLabels' API is."""
