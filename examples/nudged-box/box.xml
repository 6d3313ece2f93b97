<mujoco model="nudged-box">
  <option timestep="0.004" integrator="implicitfast" cone="elliptic"/>
  <worldbody>
    <geom name="table" type="plane" size="2 2 0.1"/>
    <body name="box" pos="0 0 0.025">
      <freejoint/>
      <inertial pos="0 0 0" mass="0.5" diaginertia="0.0005 0.0009 0.0012"/>
      <geom name="box" type="box" size="0.07 0.05 0.025" friction="0.4" priority="1"/>
    </body>
    <body name="finger" pos="-0.11 0 0.02">
      <joint name="finger_x" type="slide" axis="1 0 0"/>
      <joint name="finger_y" type="slide" axis="0 1 0"/>
      <geom type="sphere" size="0.012" mass="0.3" friction="0.4" priority="2"/>
    </body>
  </worldbody>
  <actuator>
    <position name="reach" joint="finger_x" kp="200" kv="12"/>
    <position name="sweep" joint="finger_y" kp="200" kv="12"/>
  </actuator>
</mujoco>
