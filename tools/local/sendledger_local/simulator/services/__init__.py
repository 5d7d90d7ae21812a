"""One file for each provider's wire format."""

from sendledger_local.simulator.service import Service
from sendledger_local.simulator.services.infrai import Infrai
from sendledger_local.simulator.services.postmark import Postmark
from sendledger_local.simulator.services.resend import Resend
from sendledger_local.simulator.services.sendgrid import SendGrid
from sendledger_local.simulator.services.ses import Ses
from sendledger_local.simulator.services.twilio import Twilio
from sendledger_local.simulator.services.vonage import Vonage

SERVICES: dict[str, Service] = {
    "infrai": Infrai(),
    "resend": Resend(),
    "postmark": Postmark(),
    "sendgrid": SendGrid(),
    "ses": Ses(),
    "twilio": Twilio(),
    "vonage": Vonage(),
}
