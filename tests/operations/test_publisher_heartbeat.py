def test_the_publisher_runs_every_minute_on_an_idle_stack_so_that_its_silence_is_an_alarm(service):
    publisher, answers = service.stack.functions["PublishFunction"], []
    handler = publisher.handler
    publisher.handler = lambda event, context: answers.append(handler(event, context))
    for _ in range(3):
        service.run_as_deployed(60)
        service.stack.stream.pump()
    assert answers == [{"changes": 0}] * 3
    assert service.events() == []
