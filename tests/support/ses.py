"""An SES event with the fields that AWS's guide lists, written without the simulator."""


def bounce_event(configuration_set, reference, message_id):
    to, subject = "Ada Lovelace <ada@example.com>", "Your test results"
    mail = {
        "timestamp": "2031-03-04T09:00:00.120Z",
        "source": "hello@example.com",
        "sourceArn": "arn:aws:ses:us-east-1:000000000000:identity/hello@example.com",
        "sendingAccountId": "000000000000",
        "messageId": message_id,
        "destination": ["ada@example.com"],
        "headersTruncated": False,
        "headers": [{"name": "To", "value": to}, {"name": "Subject", "value": subject}],
        "commonHeaders": {"to": [to], "messageId": message_id, "subject": subject},
        "tags": {
            "ses:configuration-set": [configuration_set],
            "ses:source-ip": ["192.0.2.1"],
            "ses:from-domain": ["example.com"],
            "sendledger_id": [reference],
        },
    }
    recipient = {
        "emailAddress": "ada@example.com",
        "action": "failed",
        "status": "5.1.1",
        "diagnosticCode": 'smtp; 550 5.1.1 "ada@example.com" is not known here',
    }
    bounce = {
        "bounceType": "Permanent",
        "bounceSubType": "General",
        "bouncedRecipients": [recipient],
        "timestamp": "2031-03-04T09:00:01.450Z",
        "feedbackId": "feedback-1",
        "reportingMTA": "dsn; mx.example.com",
    }
    detail = {"eventType": "Bounce", "bounce": bounce, "mail": mail}
    return {"source": "aws.ses", "detail-type": "Email Bounced", "detail": detail}
