<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="kafkatable">
{%- for suite in suites %}
  <testsuite name="{{ suite.name }}" tests="{{ suite.cases.len() }}" failures="{{ suite.count("failure") }}" errors="{{ suite.count("error") }}" skipped="{{ suite.count("skipped") }}">
  {%- for case in suite.cases %}
    <testcase classname="{{ suite.name }}.{{ case.class }}" name="{{ case.name }}">
    {%- if let Some(element) = case.element() %}
      <{{ element }} message="{{ case.message }}">{{ case.details|join("\n") }}</{{ element }}>
    {%- else %}
      <system-out>{{ case.message }}{% for detail in case.details %}{{ "\n" }}{{ detail }}{% endfor %}</system-out>
    {%- endif %}
    </testcase>
  {%- endfor %}
  </testsuite>
{%- endfor %}
</testsuites>

