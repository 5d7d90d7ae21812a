# ---- Alarms. A metric is emitted only when it is not zero, so missing data is good news,
# except from the drain and the publisher, which run every minute.

AlarmTopic:
  Type: AWS::SNS::Topic

AlarmSubscription:
  Type: AWS::SNS::Subscription
  Condition: HasAlarmEmail
  Properties:
    TopicArn: !Ref AlarmTopic
    Protocol: email
    Endpoint: !Ref AlarmEmail
