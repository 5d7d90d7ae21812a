# ---- The IAM endpoint

IamApi:
  Type: AWS::ApiGatewayV2::Api
  Properties:
    Name: !Ref AWS::StackName
    ProtocolType: HTTP

IamStage:
  Type: AWS::ApiGatewayV2::Stage
  Properties:
    ApiId: !Ref IamApi
    StageName: $default
    AutoDeploy: true
    AccessLogSettings:
      DestinationArn: !GetAtt AccessLogs.Arn
      # The route's pattern only: a path or a query can hold an address.
      Format: >-
        {"request":"$context.requestId","route":"$context.routeKey","status":"$context.status",
        "ms":"$context.responseLatency","caller":"$context.identity.userArn"}

IamSendIntegration:
  Type: AWS::ApiGatewayV2::Integration
  Properties:
    ApiId: !Ref IamApi
    IntegrationType: AWS_PROXY
    IntegrationUri: !GetAtt SendFunction.Arn
    PayloadFormatVersion: "2.0"

IamSendPermission:
  Type: AWS::Lambda::Permission
  Properties:
    FunctionName: !Ref SendFunction
    Action: lambda:InvokeFunction
    Principal: apigateway.amazonaws.com
    SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${IamApi}/*

IamAdminIntegration:
  Type: AWS::ApiGatewayV2::Integration
  Properties:
    ApiId: !Ref IamApi
    IntegrationType: AWS_PROXY
    IntegrationUri: !GetAtt AdminFunction.Arn
    PayloadFormatVersion: "2.0"

IamAdminPermission:
  Type: AWS::Lambda::Permission
  Properties:
    FunctionName: !Ref AdminFunction
    Action: lambda:InvokeFunction
    Principal: apigateway.amazonaws.com
    SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${IamApi}/*
