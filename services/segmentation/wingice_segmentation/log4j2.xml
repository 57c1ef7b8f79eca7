<?xml version="1.0" encoding="UTF-8"?>
<!-- TorchServe's log: JSON lines on the console, and no files. -->
<Configuration>
  <Appenders>
    <Console name="front-end" target="SYSTEM_ERR">
      <PatternLayout alwaysWriteExceptions="false"
        pattern='{"time": "%d{yyyy-MM-dd&apos;T&apos;HH:mm:ss.SSSXXX}", "level": "%level{WARN=warning, lowerCase=true}", "message": "%enc{%m}{JSON}"%notEmpty{, "error": "%enc{%ex{3}}{JSON}"}}%n'/>
    </Console>
    <!-- The handler writes JSON itself, to its standard error, which arrives here as warnings. -->
    <Console name="workers" target="SYSTEM_ERR">
      <PatternLayout pattern="%m%n"/>
    </Console>
  </Appenders>
  <Loggers>
    <Logger name="MODEL_LOG" level="warn" additivity="false">
      <AppenderRef ref="workers"/>
    </Logger>
    <Root level="warn">
      <AppenderRef ref="front-end"/>
    </Root>
  </Loggers>
</Configuration>
