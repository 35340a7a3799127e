<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="gcn-tv">
{%- for suite in suites %}
  <testsuite name="{{ suite.name }}" tests="{{ suite.cases | length }}"
  {%- for attribute, element in [["failures", "failure"], ["errors", "error"], ["skipped", "skipped"]] -%}
    {{ " " ~ attribute }}="{{ suite.cases | selectattr("element", "eq", element) | list | length }}"
  {%- endfor %}>
  {%- for case in suite.cases %}
    <testcase classname="{{ suite.name }}" name="{{ case.name }}" time="{{ case.seconds }}">
    {%- if case.element -%}
      <{{ case.element }} message="{{ case.verdict }}">{{ case.text }}</{{ case.element }}>
    {%- endif -%}
    </testcase>
  {%- endfor %}
  </testsuite>
{%- endfor %}
</testsuites>
